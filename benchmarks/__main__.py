"""Run deltaprop and its peers in turn on the same work, and print Markdown tables."""

import argparse
import re
import warnings
from pathlib import Path

from benchmarks import accuracy, estimators, prediction, resources, training

PARTS = {
    "training": training.fixed_table,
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
        metavar="PAGE",
        help="update this page's tables, and the chart beside it",
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    for part in options.parts or PARTS:
        text = PARTS[part](options)
        print(f"\n## {part}\n\n{text}", flush=True)
        if options.write:
            start, end, page = f"<!-- {part} -->", "<!-- end -->", options.write.read_text("utf-8")
            page = re.sub(f"{start}.*?{end}", f"{start}\n{text}\n{end}", page, count=1, flags=re.S)
            options.write.write_text(page, "utf-8")


if __name__ == "__main__":
    main()
