"""Wide networks: in bfloat16, and beside another program that wants a core."""

import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import psutil

import deltaprop as dp
from benchmarks import peers, timing, workloads
from benchmarks.resources import peak_bytes

WIDEST = workloads.TABLE[-1]
ROWS = [workloads.TABLE[n] for n in (7, 8, 10)]
NOT_HERE = "Skipped: this CPU has no AVX512-BF16."


def has_bfloat16():
    return any(dp.Network([256, 256]).bfloat16_layers(256))


def bfloat16(options):
    if not has_bfloat16():
        return NOT_HERE
    rows = []
    for exact in ROWS:
        X, T = exact.data()
        works = {"": exact, ", bfloat16": replace(exact, precision="bfloat16")}
        entries = {
            name + suffix: module.enter(work, X, T)[:2]
            for name in ("deltaprop", "PyTorch", "JAX")
            for suffix, work in works.items()
            if (module := peers.load(name))
        }
        _, ours, *others = (times := timing.race(entries, options.rounds)).values()
        enter = peers.load("deltaprop").enter
        peaks = [peak_bytes(lambda: enter(w, X, T).train()) for w in works.values()]  # noqa: B023
        weights = sum(array.nbytes for array in dp.Network(exact.sizes).weights)
        lead = f"**{min(others).median / ours.median:.2f}x**" if others else "–"
        memory = f"{(peaks[1] - peaks[0]) / weights:+.0%}"
        rows.append([exact, *times.values(), lead, memory])
    return timing.table(["Network", *times, "Lead", "Memory"], rows)


def bfloat16_accuracy(options):
    if not (has_bfloat16() and options.data):
        return NOT_HERE if options.data else "Skipped: it needs --data."
    (X, y), (X_test, y_test) = (workloads.mnist(options.data, part) for part in ("train", "t10k"))
    frame = pd.read_csv(next(options.data.glob("tables/letter.csv*")))
    numbers = frame.select_dtypes("number")
    inputs = ((numbers - numbers.mean()) / numbers.std()).to_numpy(np.float32)
    labels = pd.factorize(frame.drop(columns=numbers.columns).iloc[:, 0])[0]
    pixels = [np.float32(each / 255 - 0.13) for each in (X, X_test)]  # centred, so they are dense
    learn, test = slice(16_000), slice(16_000, None)
    jobs = {
        "MNIST": ([784, 300, 100, 10], 15, pixels[0], y, pixels[1], y_test),
        "Letter": (
            [16, 256, 256, 26],
            100,
            inputs[learn],
            labels[learn],
            inputs[test],
            labels[test],
        ),
    }
    rows = []
    for name, (sizes, epochs, *data, tested, truth) in jobs.items():
        scores = {"float32": [], "bfloat16": []}
        for precision, found in scores.items():
            for seed in range(5):
                net = dp.Network(sizes, "relu", "softmax", seed=seed)
                optimizer = dp.Adam(0.003, schedule=dp.CosineDecay(epochs))
                net.train(*data, optimizer, 128, epochs, precision=precision, progress=False)
                found.append(
                    np.mean(net.predict(tested, precision=precision).argmax(axis=1) == truth)
                )
        shape = "-".join(map(str, sizes))
        rows.append([name, shape, *(f"{np.mean(found):.2%}" for found in scores.values())])
    return timing.table(["Data", "Network", *scores], rows)


def busy_core(options):
    X, T = WIDEST.data()
    entries = {}
    for name, threads in ("One thread", 1), ("Two threads", 2):
        net = dp.Network(WIDEST.sizes, WIDEST.hidden, WIDEST.output)
        train = partial(net.train, X, T, dp.Adam(), WIDEST.batch, 3, threads=threads)
        entries[name] = train, 3 * len(X)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            psutil.Process(other.pid).cpu_affinity(psutil.Process().cpu_affinity()[-1:])
            one, two = timing.race(entries, options.rounds).values()
        finally:
            other.kill()
    row = [WIDEST, one, two, f"**{one.median / two.median:.2f}x**"]
    return timing.table(["Network", *entries, "Gain"], [row])
