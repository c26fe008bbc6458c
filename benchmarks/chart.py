"""The README's chart: deltaprop's lead over the fastest peer on each row."""

import matplotlib.pyplot as plt


def draw(results, path):
    results = [result for result in results if result.fastest_peer()]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "deltaprop", "font.size": 10})
    figure, axes = plt.subplots(figsize=(8, 0.34 * len(results) + 0.9), layout="constrained")
    names = [f"{result.work}, batch {result.work.batch}" for result in results]
    bars = axes.barh(names, [result.lead() for result in results], color="#0072b2", height=0.65)
    axes.bar_label(bars, [f" {result.lead():.1f}× {result.fastest_peer()}" for result in results])
    axes.axvline(1, color="#e69f00", linewidth=1.5)
    axes.set_xlabel("Training speed, as a multiple of the fastest peer's (orange line: level)")
    axes.margins(x=0.2, y=0.02)
    axes.invert_yaxis()
    axes.tick_params(left=False)
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
