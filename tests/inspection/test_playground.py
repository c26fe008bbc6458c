"""The playground: its server, and each lesson in a browser."""

import copy
import re
import runpy
import socket
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from playwright.sync_api import expect

import deltaprop as dp
from deltaprop.inspection.playground import server

pytestmark = pytest.mark.xdist_group("playground")
HOSTILE = "<img src=x>\"'\\{x}"
DESIGN = {"layers": [3, 2], "activation": "gaussian", "parameter": 1.5, "seed": 4, "shape": "xor"}
DESIGN |= {"start": [1, 1], "drawings": [[HOSTILE, [0, 1] * 32]]}
FRAME = {"rate": 0.1, "momentum": 0.5, "batch": 7, "example": 38, "layer": 1, "unit": 0}
FRAME |= {"pixels": [0] * 64}


@pytest.mark.parametrize(
    "optimizer",
    [
        dp.SGD(0.3),
        dp.SGD(0.3, 0.9),
        dp.SGD(0.3, 0.9, True),
        dp.RProp(),
        dp.Adam(0.1, decay=0.3, schedule=dp.InverseDecay()),
    ],
    ids=str,
)
def test_explain_shows_the_change_that_is_made(optimizer, xor):
    net = dp.Network([2, 3, 1], dtype="float64", density=[0.7, 1])
    net.train(*xor, optimizer, epochs=3)
    step, before = net.explain([0, 1], [1], optimizer=optimizer), copy.deepcopy(net)
    net.train([[0, 1]], [[1]], optimizer, epochs=1)
    for n in range(2):
        assert_allclose(step.changes[n], net.weights[n] - before.weights[n], atol=1e-12)
        assert_allclose(step.bias_changes[n], net.biases[n] - before.biases[n], atol=1e-12)
    assert f"becomes {net.biases[1][0]:.4g}".replace("-", "−") in str(step)


@pytest.fixture(scope="module")
def client():
    return server.application(dp.save).test_client()


@pytest.mark.parametrize("lesson", ["letters", "points", "landscape"])
def test_the_script_repeats_the_run_and_tabs_are_apart(client, lesson, tmp_path):
    own, other = (client.post("/start", json=DESIGN | {"lesson": lesson}).json["tab"] for _ in "ab")
    for action, changes in [("play", {})] * 3 + [
        ("look", {}),
        ("step", {"rate": 0.2}),
        ("play", {"batch": 1}),
    ]:
        assert client.post(f"/{action}", json=FRAME | changes | {"tab": own}).status_code == 200
    assert client.post("/look", json=FRAME | {"tab": other}).json["steps"] == 0
    for name in ("script", "model"):
        (tmp_path / name).write_bytes(client.post(f"/{name}", json={"tab": own}).data)
    names = runpy.run_path(tmp_path / "script")
    assert_array_equal(
        names["net"].predict(names["X"]), dp.load(tmp_path / "model").predict(names["X"])
    )
    assert lesson != "letters" or names["classes"][-1] == HOSTILE


def test_it_answers_only_its_own_page(client):
    request = DESIGN | {"lesson": "points"}
    assert (
        client.post("/start", json=request, headers={"Origin": "http://localhost"}).status_code
        == 200
    )
    assert (
        client.post("/start", json=request, headers={"Origin": "http://localhost:1"}).status_code
        == 403
    )
    assert client.get("/", headers={"Host": "other.test"}).status_code == 400
    assert client.post("/start", data="{}", content_type="text/plain").status_code == 415


ODD = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    st.lists,
    max_leaves=4,
)


@given(
    st.sampled_from(["letters", "points", "landscape"]),
    st.sampled_from([*DESIGN, *FRAME, "points", "tab"]),
    ODD,
)
def test_any_request_is_served_or_refused_with_a_reason(client, lesson, name, value):
    found = client.post("/start", json=DESIGN | {"lesson": lesson, name: value})
    if found.status_code == 200:
        found = client.post("/step", json=FRAME | {"tab": found.json["tab"], name: value})
    assert found.status_code == 200 or (found.status_code < 500 and found.json["problem"])


def test_a_busy_port(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cli("playground", "--port", taken.getsockname()[1], fails="Choose another with --port")


@contextmanager
def serving():
    command = [sys.executable, "-c", "from deltaprop.cli import app; app()", "playground"]
    with subprocess.Popen(
        [*command, "--port=0", "--no-browser"], stdout=subprocess.PIPE
    ) as process:
        try:
            yield process.stdout.readline().decode().strip()
        finally:
            process.kill()


@pytest.fixture(scope="module")
def address():
    with serving() as address:
        yield address


@pytest.fixture
def page(browser, address):
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith(address) or faults.append(request))
    page.goto(address)
    expect(page.locator("#formulas")).to_contain_text("h1: z =")
    yield page
    page.close()
    assert not faults


def until(page, selector, pattern):
    expect(page.locator(selector)).to_have_text(re.compile(pattern), timeout=60_000)


def test_letters(page):
    page.click("#play")
    until(page, "#answers li:first-child span", r"^9\d%")
    page.click("#clear")
    box = page.locator("#pad").bounding_box()
    page.mouse.move(box["x"] + 5, box["y"] + 0.55 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 5, box["y"] + 0.55 * box["height"])
    page.mouse.up()
    expect(page.locator("#pad [aria-pressed=true]")).to_have_count(8)
    page.fill("#name", HOSTILE)
    page.keyboard.press("Enter")
    until(page, "#answers li:nth-child(6)", re.escape(HOSTILE) + r"[6-9]\d%")
    assert not page.locator("img").count()
    with page.expect_download() as download:
        page.click("#model")
    assert dp.load(download.value.path()).predict(np.arange(64) // 8 == 4).argmax() == 5


def test_points_and_the_walk_by_keyboard_at_a_phones_width(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.locator("[value=letters]").press("ArrowRight")
    until(page, "#about", "orange square")
    page.locator("#play").press("Enter")
    until(page, "#error", r"^0\.0")
    page.get_by_label("Unit h1.2").press("Enter")
    page.locator("[value=forward]").press("ArrowRight")
    until(page, "#formulas", "h1.2: δ = f′")
    page.fill("#batch", "1")
    page.locator("[value=backward]").press("ArrowRight")
    until(page, "#formulas", r"momentum.*becomes")
    promised = re.findall(r"becomes (\S+)", page.inner_text("#formulas"))
    page.locator("#step").press("Enter")
    until(page, "#formulas", ".*".join(f"{re.escape(each)} becomes" for each in promised))
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_landscape(page):
    page.click("text=Landscape")
    page.click("text=A long valley")
    until(page, "#error", r"^0\.0[6-9]\d* and 0\.05")  # momentum is ahead
    page.click("text=Local minimum")
    until(page, "#error", r"^0\.085\d* and 0\.085")
    page.click("text=Rate too high")
    until(page, "#problem", "overshot")


def test_divergence_and_bad_controls_are_explained(page):
    page.fill("#layers", "500")
    page.keyboard.press("Enter")
    until(page, "#problem", "from 1 to 16")
    page.fill("#layers", "8")
    page.select_option("#activation", "linear")
    page.fill("#rate", "1000")
    page.click("#play")
    until(page, "#problem", "diverged")


def test_a_stopped_server(browser):
    page = browser.new_page()
    with serving() as address:
        page.goto(address)
        until(page, "#about", "Example 1")
    page.click("#step")
    until(page, "#problem", "The server has stopped")
