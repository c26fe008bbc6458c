"""Run deltaprop and its peers in turn on the same work, and print Markdown tables."""

import argparse
import warnings
from pathlib import Path

from benchmarks import (
    accuracy,
    chips,
    commands,
    decisions,
    estimators,
    fitting,
    header,
    many,
    methods,
    prediction,
    resources,
    scale,
    timing,
    training,
    wide,
)

PARTS = {
    "training": training.fixed_table,
    "bfloat16": wide.bfloat16,
    "bfloat16-accuracy": wide.bfloat16_accuracy,
    "busy-core": wide.busy_core,
    "many": many.networks,
    "lm-iteration": fitting.iteration,
    "lm-errors": fitting.time_to_errors,
    "update": fitting.update,
    "cold-cache": many.cold_cache,
    "prediction": prediction.run,
    "start-up": resources.start_up,
    "growth": resources.growth,
    "shared-cores": resources.shared_cores,
    "fits": estimators.fits,
    "single-rows": estimators.single_rows,
    "sweep": training.sweep,
    "accuracy": accuracy.against_peers,
    "ingredients": accuracy.ingredients,
    "large-tables": accuracy.large_tables,
    "intervals": decisions.intervals,
    "one-row": decisions.one_row,
    "contributions": decisions.contributions,
    "reading": commands.reading,
    "commands": commands.whole_commands,
    "methods": methods.run,
    "header": header.run,
    "chip": chips.sizes_and_cycles,
    "int8": chips.accuracy,
    "max-bytes": chips.small_tables,
    "streaming": scale.streaming,
    "cluster": scale.cluster,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument(
        "--data", type=Path, help="a folder with mnist/ and tables/, for the rows on real data"
    )
    parser.add_argument(
        "--recorded", type=Path, help="JSON with RealMLP's error on each table, under 'realmlp'"
    )
    parser.add_argument("--rounds", type=int, default=7, help="timed turns for each contender")
    parser.add_argument("--seed", type=int, default=0, help="of the sweep's workloads")
    parser.add_argument("--count", type=int, default=40, help="of the sweep's workloads")
    parser.add_argument(
        "--write",
        type=Path,
        metavar="DOCS",
        help="update the tables in this folder's pages, and the chart",
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    print(timing.blas())
    for part in options.parts or PARTS:
        text = PARTS[part](options)
        print(f"\n## {part}\n\n{text}", flush=True)
        for page in options.write.glob("*.md") if options.write else ():
            start, end = f"<!-- {part} -->", "<!-- end -->"
            before, found, rest = page.read_text("utf-8").partition(start)
            if found:
                page.write_text(f"{before}{start}\n{text}\n{rest[rest.index(end) :]}", "utf-8")


if __name__ == "__main__":
    main()
