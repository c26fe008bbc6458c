"""Exported headers on an ATmega328P, in simavr: their size, their cycles, and int8's accuracy."""

import contextlib
import io
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import deltaprop as dp
from benchmarks import timing, workloads
from benchmarks.accuracy import load, ours, split
from deltaprop.estimators.describing import describe_any
from deltaprop.exporters.agreement import quantise_on

FIRMWARE = """
#include <avr/interrupt.h>
#include <avr/sleep.h>
#include <stdio.h>
#include "model.h"
%(data)s
__attribute__((noinline)) void predict(void) { %(call)s; }
#ifdef BARE
int main(void) { predict(); return 0; }
#else
static volatile uint16_t laps;
ISR(TIMER1_OVF_vect) { laps++; }
static int put(char c, FILE *file) { while (!(UCSR0A & 1 << UDRE0)); UDR0 = c; return 0; }
static FILE uart = FDEV_SETUP_STREAM(put, 0, _FDEV_SETUP_WRITE);
int main(void) {
    stdout = &uart, UCSR0B = 1 << TXEN0, TIMSK1 = 1;
    sei();
    TCCR1B = 1;
    predict();
    const uint16_t rest = TCNT1;
    cli();
    printf("<%%lu>\\n", (uint32_t)laps << 16 | rest);
    for (int j = 0; j < MODEL_OUTPUTS; j++) printf("<%%ld>\\n", (long)(output[j] * 1e4));
    sleep_mode();
}
#endif
"""


def braces(numbers):
    return "{" + ", ".join(map(str, np.ravel(numbers))) + "}"


def on_the_chip(folder, data, call):
    """With the folder's model.h: the bytes of flash, the cycles, and the array `output`."""

    def run(*command):
        return subprocess.run(
            command, cwd=folder, check=True, capture_output=True, text=True, timeout=60
        )

    Path(folder, "main.c").write_text(FIRMWARE % {"data": data, "call": call}, "utf-8")
    build = [
        "avr-gcc",
        "-mmcu=atmega328p",
        "-std=gnu99",
        "-Os",
        "-Wall",
        "-Werror",
        "main.c",
        "-lm",
        "-o",
        "main.elf",
    ]
    run(*build, "-DBARE")
    text, variables = map(int, run("avr-size", "main.elf").stdout.splitlines()[1].split()[:2])
    run(*build)
    said = run("simavr", "-m", "atmega328p", "-f", "16000000", "main.elf")
    cycles, *outputs = map(int, re.findall(r"<(-?\d+)>", said.stdout + said.stderr))
    return text + variables, cycles, np.array(outputs) / 1e4


def sizes_and_cycles(options):
    net, rows = dp.Network([16, 32, 4], "relu", "softmax"), []
    X = np.random.default_rng(0).normal(size=(500, 16))
    floats = f"float input[] = {braces(X[0])}, output[4];", "model_predict(input, output)"
    integers = f"uint8_t input[] = {braces(range(0, 256, 16))}; int16_t output[4];"
    int8 = {"precision": "int8", "sample": X}
    for label, given, firmware in (
        ("Float", {}, floats),
        ("int8, through `PREFIX_predict`", int8, floats),
        (
            "int8, through `PREFIX_predict_int8`",
            int8,
            (integers, "model_predict_int8(input, output)"),
        ),
    ):
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            dp.export(net, Path(folder, "model.h"), **given)
            rows.append([label, *(f"{n:,}" for n in on_the_chip(folder, *firmware)[:2])])
    return timing.table(["16-32-4", "Flash, bytes", "Cycles"], rows)


def accuracy(options):
    if options.data is None:
        return "Skipped: this needs --data."
    (X, y), (X_test, y_test) = (workloads.mnist(options.data, n) for n in ("train", "t10k"))
    letter = [np.asarray(each) for each in split(*load(options.data, "letter"))]
    given, rows = {"max_iter": 60, "random_state": 0, "tol": 0.01, "learning_rate_init": 0.003}, []
    for label, sizes, activation, (X, X_test, y, y_test) in (  # noqa: B020
        ("MNIST, 784-100-10, ReLU", 100, "relu", (X / 255, X_test / 255, y, y_test)),
        ("Letter, 16-70-50-26, ReLU", (70, 50), "relu", letter),
        ("Letter, 16-70-50-26, sigmoid", (70, 50), "logistic", letter),
    ):
        scaler = StandardScaler(with_std=label[0] == "L")
        mlp = dp.MLPClassifier(sizes, activation, **given | {"tol": 0.01 if label[0] == "M" else 0})
        model = make_pipeline(scaler, mlp).fit(X, y)
        (quantised,), _ = quantise_on(describe_any(model), X[:1000])
        right = np.mean(model.classes_[quantised.outputs(X_test).argmax(axis=1)] == y_test)
        rows.append([label, f"{model.score(X_test, y_test):.2%}", f"{right:.2%}"])
    return timing.table(["Network", "Float", "int8"], rows)


def small_tables(options):
    if options.data is None:
        return "Skipped: this needs --data."
    rows = []
    for name, target in (("penguins", "species"), ("telco_churn", "Churn")):
        frame = pd.read_csv(next(options.data.glob(f"tables/{name}.csv*")))
        X, X_test, y, y_test = split(frame.drop(columns=target), frame[target])
        usual, small = (ours(True, max_bytes=limit).fit(X, y) for limit in (None, 16_000))
        data = "double numbers[20], output[MODEL_OUTPUTS]; const char *texts[20];"
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            dp.export(small, Path(folder, "model.h"))
            flash = on_the_chip(folder, data, "model_predict(numbers, texts, output)")[0]
        rows.append(
            [name, *(f"{m.score(X_test, y_test):.1%}" for m in (usual, small)), f"{flash:,}"]
        )
    return timing.table(["Table", "By default", "`max_bytes=16_000`", "Its flash, bytes"], rows)
