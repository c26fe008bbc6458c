"""The docs' code runs, and so does the demo."""

import ast
import re
import shlex
from pathlib import Path

import pytest

import deltaprop as dp

ROOT = Path(__file__).parent.parent
PAGES = [
    page
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
    if "```python" in page.read_text("utf-8")
]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_samples_run_and_print_what_their_comments_say(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for sample in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S):
        for statement in ast.parse(sample).body:
            exec(ast.unparse(statement), names)
            printed = capsys.readouterr().out.strip()
            code, _, comment = sample.splitlines()[statement.end_lineno - 1].partition("  # ")
            if code.startswith("print(") and comment:
                assert re.fullmatch(re.escape(comment).replace("…", ".*"), printed), printed
            else:
                assert not re.match(r"[\d(\[−-]", comment), "Only a print's result is checked."
    assert names.get("dp") is dp or names["MLPClassifier"] is dp.MLPClassifier


@pytest.mark.parametrize(
    "page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_demo_learns_both_jobs(cli):
    output = cli("demo", "--report", "digits.html").stdout
    assert "How it learned" in Path("digits.html").read_text("utf-8")
    assert [round(float(y)) for y in re.findall(r"xor \d = (\S+)", output)] == [0, 1, 1, 0]
    assert float(re.search(r"Accuracy (\S+)%", output)[1]) > 96


@pytest.mark.parametrize("page", ["README.md", "docs/command-line.md", "docs/scale.md"])
def test_commands_run(cli, customers, page):
    frame = customers.rename(columns={"customer": "customerID", "plan": "Churn"})
    Path("parts").mkdir()
    frame.to_parquet("parts/all.parquet")
    for name in ("churn.csv", "new.csv"):
        frame.to_csv(name, index=False)
    samples = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S))
    for command in re.findall(r"^deltaprop (.*)", samples, re.M):
        cli(*shlex.split(command))
    assert dp.load("churn.safetensors").score(frame, frame.Churn) > 0.9


def test_the_tutorial_shows_what_is_printed(capsys):
    text, names = (ROOT / "docs/tutorial.md").read_text("utf-8"), {}
    for sample in re.findall(r"```python\n(.*?)```", text, re.S)[:2]:
        exec(sample, names)
    assert f"```text\n{capsys.readouterr().out}```" in text
