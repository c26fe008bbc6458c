"""Training speed: the fixed table, and a sweep of random workloads."""

import sys
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks import peers, timing, workloads


class Result(NamedTuple):
    work: workloads.Workload
    times: dict[str, timing.Timing]
    errors: dict[str, list[float]]

    def fastest_peer(self):
        return min(
            (name for name in self.times if name in peers.PEERS), key=self.times.get, default=None
        )

    def lead(self, name="deltaprop"):
        peer = self.fastest_peer()
        return self.times[peer].median / self.times[name].median if peer else float("nan")

    def learned(self):
        first, *_, last = self.errors["deltaprop"]
        stuck = [name for name, errors in self.errors.items() if not errors[-1] < errors[0]]
        return f"{first:.2g} → {last:.2g}" + "".join(f"; {name} did not learn" for name in stuck)


def measure(work, names, options):
    X, T = work.data(options.data)
    modules = {name: peers.load(name) for name in names}
    entries = {
        name: entry
        for name, module in modules.items()
        if module and (entry := module.enter(work, X, T))
    }
    times = timing.race({name: entry[:2] for name, entry in entries.items()}, options.rounds)
    result = Result(work, times, {name: entry.errors for name, entry in entries.items()})
    print(f"{work}, batch {work.batch}: {result.lead():.2f}x", file=sys.stderr)
    return result


def fixed_table(options):
    names, peak = ["deltaprop", *peers.PEERS], timing.matrix_product_peak()
    chosen = [work for work in workloads.TABLE if work.inputs != "mnist" or options.data]
    with timing.compiling_at_once():
        results = [measure(work, names, options) for work in chosen]
    rows = [
        [
            result.work,
            result.work.batch,
            *(result.times.get(name, "–" if peers.load(name) else "skipped") for name in names),
            f"**{result.lead():.2f}x**",
            f"{result.work.flops() / result.times['deltaprop'].median / 1e3 / peak:.0%}",
            result.learned(),
        ]
        for result in results
    ]
    over_scikit_learn = geometric_mean(
        result.times["scikit-learn"].median / result.times["deltaprop"].median
        for result in results
        if "scikit-learn" in result.times and result.work.inputs != "xor"
    )
    if options.write:
        from benchmarks.chart import draw

        draw(results, options.write / "speed.svg")
    leads = [result.lead() for result in results if result.fastest_peer()]
    return (
        timing.table(["Network", "Batch", *names, "Lead", "Of peak", "Error"], rows)
        + f"\n\nGeometric means: **{geometric_mean(leads):.1f}x** the fastest peer, and "
        f"**{over_scikit_learn:.0f}x** scikit-learn (XOR left out). Peak: {peak:.0f} GFLOP/s."
    )


WORST = 5


def sweep(options):
    names = list(peers.MODULES)
    results = [
        measure(work, names, options)
        for work in workloads.random_workloads(options.count, options.seed)
    ]
    results = sorted((result for result in results if result.fastest_peer()), key=Result.lead)
    rows = [
        [
            (work := result.work),
            "full" if work.batch == work.rows else work.batch,
            f"{work.hidden}, {work.optimizer}, {work.dtype}" + ", dropout" * bool(work.dropout),
            result.times["deltaprop"],
            f"{result.fastest_peer()} {result.times[result.fastest_peer()]}",
            f"{result.lead():.2f}x",
            f"{result.lead('deltaprop MLP'):.2f}x",
        ]
        for result in results
    ]
    network, estimator = (
        geometric_mean(result.lead(name) for result in results) for name in names[:2]
    )
    header = [
        "Network",
        "Batch",
        "Settings",
        "`Network`",
        "Fastest peer",
        "Lead",
        "`MLPClassifier`'s lead",
    ]
    return (
        f"Seed {options.seed}. Geometric mean lead: **{network:.1f}x** through `Network`, "
        f"**{estimator:.1f}x** through `MLPClassifier`. The {WORST} smallest leads of "
        f"{len(rows)}:\n\n" + timing.table(header, rows[:WORST])
    )
