"""The report, opened in a browser."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

import deltaprop as dp
from deltaprop.inspection import evaluation

HOSTILE = '</script><img src="x.png" onerror="x">'
SHORT = '<a href="x">$b$</a>%{x}'


def opened(browser, figures):
    """The page's text, once it has drawn its figures with no error and no request."""
    page, address, faults = browser.new_page(), Path("page.html").resolve().as_uri(), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "request",
        lambda request: request.url.startswith((address, "data:")) or faults.append(request),
    )
    page.goto(address, wait_until="networkidle")
    assert page.locator(".figure").count() == figures
    for figure in page.locator(".figure").all():
        assert figure.locator(".trace, .hm").count()
    assert not faults
    assert not page.locator("main img, main a").count()
    return page.locator("main").inner_text()


def test_names_and_labels_stay_text(cli, browser, customers):
    frame = customers.drop(columns="bill").rename(columns={"city": HOSTILE, "income": SHORT})
    frame.replace({"plan": {"large": "<b>L</b>"}}).to_csv("customers.csv", index=False)
    cli(
        "train",
        "customers.csv",
        "-t",
        "plan",
        "-o",
        "model",
        "--effort",
        0.1,
        "--report",
        "page.html",
    )
    text = opened(browser, figures=8)
    assert re.search(r"Predicting plan\s+It is right 9\d.* of the time", text)
    assert "120 rows of customers.csv, held out from training" in text
    assert HOSTILE in text
    assert text.count(SHORT) > 1  # in the table of columns, and in a figure
    assert "Probability given to small" in text and "<b>L</b>" in text


def test_a_large_file_is_sampled_and_says_so(cli, browser, customers, table_models, monkeypatch):
    monkeypatch.setattr(evaluation, "MOST_ROWS", 200)
    dp.save(table_models[1], "model")
    customers.to_csv("customers.csv", index=False)
    cli("report", "model", "customers.csv", "-o", "page.html")
    assert "a random sample of all 600" in opened(browser, figures=5)
    assert Path("page.html").stat().st_size < 10e6


def test_a_wide_network_with_a_hundred_classes(cli, browser):
    random = np.random.default_rng(0)
    dp.save(dp.Network([784, 800, 100], "relu", "softmax"), "model")
    frame = pd.DataFrame(random.random((100, 784))).add_prefix("p").assign(y=range(100))
    frame.to_parquet("pixels")
    cli("report", "model", "pixels", "-o", "page.html")
    text = opened(browser, figures=7)
    assert all(part in text for part in ("14 of 800 ReLU", "the other 74", "No better than"))
