"""Two small jobs that need no download."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from deltaprop import SGD, Adam, CosineDecay, History, Network
from deltaprop.inspection.evaluation import Evaluation
from deltaprop.inspection.report import write_report
from deltaprop.support.arrays import Numbers
from deltaprop.support.writing import check_writable

SHADES = " ░▒▓█"


def run(report: Path | None) -> None:
    if report:
        check_writable(report)
    console = Console(highlight=False)
    _xor(console)
    evaluation, history = _digits(console)
    path = report or Path(tempfile.mkdtemp(prefix="deltaprop-"), "digits.html")
    which = "of handwritten digits that it never saw"
    write_report(evaluation, path, which, evaluation.score.rows, held_out=True, history=history)
    console.print(f"A report on it is in {path}", markup=False, soft_wrap=True)


def _xor(console: Console) -> None:
    X, T = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    console.print(
        "[bold]XOR[/]: 2-4-1 sigmoid units, a step after each example, rate 0.5, momentum 0.9"
    )
    net, history, seconds = _timed(
        lambda: Network([2, 4, 1]),
        lambda net: net.train(X, T, SGD(0.5, momentum=0.9), epochs=10_000, target_error=1e-3),
    )
    for (a, b), (answer,) in zip(X, net.predict(X), strict=True):
        console.print(f"  {a} xor {b} = {answer:.3f}")
    console.print(
        f"Error {history.errors[-1]:.5f} after {len(history.errors)} epochs, "
        f"in {seconds * 1e3:.1f} ms\n"
    )


def _digits(console: Console) -> tuple[Evaluation, History]:
    pixels, labels = load_digits(return_X_y=True)
    X, X_test, T, T_test = train_test_split(pixels / 16, labels, stratify=labels, random_state=0)
    console.print(f"[bold]Handwritten digits[/]: 64-128-10, learning from {len(X):,} pictures")
    net, history, seconds = _timed(
        lambda: Network([64, 128, 10], "relu", "softmax"),
        lambda net: net.train(X, T, Adam(0.01, schedule=CosineDecay(50)), epochs=50, dropout=0.2),
    )
    answers = net.predict(X_test).argmax(axis=1)

    shown = range(max(min(console.width // 18, 6), 1))
    gallery = Table.grid(padding=(0, 2))
    gallery.add_row(*(_picture(X_test[row]) for row in shown))
    gallery.add_row(*(_verdict(answers[row], T_test[row]) for row in shown))
    console.print("", gallery, "")
    console.print(
        f"Accuracy {np.mean(answers == T_test):.1%} on {len(X_test)} pictures it never saw, "
        f"after {len(history.errors)} epochs in {seconds:.2f} s"
    )
    return Evaluation.of(net, X_test, T_test), history


def _timed(
    build: Callable[[], Network], train: Callable[[Network], History]
) -> tuple[Network, History, float]:
    """Train twice and time the second, which has no compiled code to build or load."""
    train(build())
    net, began = build(), time.perf_counter()
    return net, train(net), time.perf_counter() - began


def _picture(pixels: Numbers) -> str:
    levels = np.round(pixels * (len(SHADES) - 1)).astype(int).reshape(8, 8)
    return "\n".join("".join(2 * SHADES[level] for level in row) for row in levels)


def _verdict(answer: int, truth: int) -> str:
    mark = "[green]✓[/]" if answer == truth else f"[red]✗ {truth}[/]"
    return f"   reads [bold]{answer}[/] {mark}"
