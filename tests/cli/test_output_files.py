"""What the commands write, and what they must leave alone."""

import io
import os
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import deltaprop as dp
from deltaprop.io.models import checkpoint
from deltaprop.support import writing

TRAIN = "train", "t.csv", "-t", "y", "--effort", "0.05", "--epochs", "3"
COMMAND = f'"{sys.executable}" -c "from deltaprop.cli import app; app()"'
posix = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")


@pytest.fixture(autouse=True)
def trained(cli):
    x = np.linspace(-1, 1, 100)
    pd.DataFrame({"x": x, "y": np.where(x > 0, "\x1b[31mred", "大")}).to_csv("t.csv", index=False)
    cli(*TRAIN, "-o", "model")


def shell(line, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run(f"{COMMAND} {line}", shell=True, **options)


@posix
@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "link"])
def test_appending_through_a_descriptor(name):
    Path("link").symlink_to("/dev/stdout")
    Path("all.csv").write_text("earlier\n")
    shell(f"predict model t.csv -o {name} >> all.csv", check=True)
    assert Path("all.csv").read_text().startswith("earlier\nprediction")


def test_only_a_model_replaces_a_model_and_a_model_replaces_nothing_else(cli):
    Path("other.csv").write_text("precious")
    saved = Path("model").read_bytes()
    for name in ("second", "second.h"):
        Path(name).write_bytes(saved)
    cli(*TRAIN, "-o", "other.csv", fails="other.csv is not a model")
    cli("predict", "model", "t.csv", "-o", "second", fails="second is a model")
    cli("report", "model", "t.csv", "-o", "second", fails="second is a model")
    cli("export", "model", "-o", "second.h", fails="second.h is a model")
    with pytest.raises(FileExistsError, match="not a model"):
        dp.save(dp.Network([1, 1]), "other.csv")
    assert Path("other.csv").read_text() == "precious" and Path("second").read_bytes() == saved
    Path("second").write_bytes(saved[:300])
    cli(*TRAIN, "-o", "second")
    assert Path("second").read_bytes() == saved


@pytest.mark.parametrize("obstacle", [lambda path: path.write_text("precious"), Path.mkdir])
def test_a_checkpoint_that_cannot_be_written_does_not_end_the_run(cli, monkeypatch, obstacle):
    monkeypatch.setattr(checkpoint, "SHORTEST_WAIT", 0)
    obstacle(path := Path("second.checkpoint"))
    said = cli(*TRAIN, "-o", "second").stderr
    assert said.count("goes on without a checkpoint. second.checkpoint is") == 1
    assert path.is_dir() or path.read_text() == "precious"
    assert Path("second").read_bytes() == Path("model").read_bytes()


def test_an_error_names_the_users_file(cli, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    cli("predict", "model", "t.csv", "-o", "p.csv", fails="Cannot write p.csv: No space left")


@posix
def test_a_loop_of_links_and_closed_streams(cli):
    Path("loop").symlink_to("loop")
    cli("predict", "model", "t.csv", "-o", "loop", fails="Cannot write loop")
    assert shell("predict model t.csv -o p.csv >&- 2>&-").returncode == 0
    assert len(pd.read_csv("p.csv")) == 100
    assert shell("predict model t.csv >&-").stderr.startswith(b"Error: Standard output is closed")


def test_the_draft_of_a_killed_save_is_removed_by_the_next():
    killed = "import os, deltaprop as dp; os.fsync = os._exit; dp.save(dp.load('model'), 'model')"
    subprocess.run([sys.executable, "-c", killed])
    (abandoned,) = Path().glob(".model*.part")
    with writing.atomically("model", "model") as in_progress:
        dp.save(dp.Network([1, 1]), "model")
        assert Path(in_progress.name).exists() and not abandoned.exists()


def test_a_file_that_is_held_for_a_moment_is_still_replaced(monkeypatch):
    refusals, replace = [PermissionError(13, "in use")] * 2, Path.replace

    def held(draft, path):
        if refusals:
            raise refusals.pop()
        return replace(draft, path)

    monkeypatch.setattr(Path, "replace", held)
    dp.save(dp.Network([1, 1]), "model")
    assert dp.load("model").sizes == (1, 1)


@posix
def test_control_characters_are_spelled_out_on_a_terminal_only():
    Path("two.csv").write_text("x\n0.9\n-0.9\n")
    screen, terminal = os.openpty()
    shell("predict model two.csv", stdout=terminal, check=True)
    shown = os.read(screen, 999)
    assert b"\x1b" not in shown and b"\\x1b[31mred" in shown
    assert b"\x1b[31mred" in shell("predict model two.csv").stdout


def test_a_pipe_in_a_narrow_code_page():
    done = shell("explain model t.csv --row 1", env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert {"δ", "大"} <= set(done.stdout.decode())
    with redirect_stdout(pipe := io.TextIOWrapper(io.BytesIO(), "ascii")):
        for output, target in ("sigmoid", [1, 0]), ("softmax", 1):
            print(dp.Network([2, 4, 2], output=output).explain([0, 1], target), flush=True)
        print(dp.Network([9, 40, 1]).explain(range(9), [1]), flush=True)
        assert "δ" in str(dp.Network([1, 1]).explain([0], [1]))
        with pytest.raises(UnicodeEncodeError):
            print("大")
    assert b"delta = -dE/dz" in pipe.buffer.getvalue()
