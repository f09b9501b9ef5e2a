"""Draws the README's chart from the output of `jitgemm bench --json`. It needs matplotlib."""

import argparse
import json
import statistics
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

#: Each suite's title, and its peers.
SUITES = {
    "dense_prefill": ("Large products", "cuBLASLt, DeepGEMM"),
    "dense_decode": ("Decode", "cuBLASLt, DeepGEMM"),
    "dense_awkward": ("Awkward sizes", "cuBLASLt"),
    "batched": ("Batches and f32", "cuBLASLt"),
    "fp8": ("Block-scaled fp8", "cuBLASLt, DeepGEMM"),
    "grouped": ("Groups", "DeepGEMM, PyTorch"),
    "dual": ("Gated MLPs", "cuBLASLt and an activation"),
    "moe": ("Mixtures of experts", "Triton, DeepGEMM"),
    "mla": ("Latent attention", "FlashMLA"),
}
FASTER, SLOWER = "#1b7f5c", "#c2562b"
TICKS = (0.8, 1, 1.5, 2, 3, 4, 6)


def read_ratios(path: Path) -> tuple[str, dict[str, list[float]]]:
    """The GPU's name, and each suite's ratios."""
    rows = [json.loads(line) for line in path.read_text().splitlines() if line.strip()]
    ratios: dict[str, list[float]] = {}
    for row in rows:
        if (suite := Path(row["file"]).stem) in SUITES:
            if "ratio" not in row:
                raise SystemExit(f"{path}: {row['problem']} has no ratio: {row.get('failure')}")
            ratios.setdefault(suite, []).append(row["ratio"])
    if not ratios:
        raise SystemExit(f"{path} has no row of {', '.join(SUITES)}")
    return rows[0]["gpu"], {suite: ratios[suite] for suite in SUITES if suite in ratios}


def draw(gpu: str, ratios: dict[str, list[float]]) -> Figure:
    figure = Figure(figsize=(8, 1 + 0.36 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(1, color="0.5", linewidth=1)
    for line, values in enumerate(ratios.values()):
        colors = [FASTER if value >= 1 else SLOWER for value in values]
        axes.scatter(values, [line] * len(values), s=22, c=colors, alpha=0.55, linewidths=0)
        score = statistics.geometric_mean(values)
        axes.vlines(score, line - 0.3, line + 0.3, color="black")
        beside = axes.get_yaxis_transform()
        axes.text(1.01, line, f"{score:.2f}x", transform=beside, va="center", weight="bold")
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick:g}x" for tick in TICKS])
    axes.minorticks_off()
    axes.set_yticks(range(len(ratios)), ["{} ({})".format(*SUITES[suite]) for suite in ratios])
    axes.invert_yaxis()
    axes.spines[["left", "right", "top"]].set_visible(False)
    axes.tick_params(axis="y", length=0)
    axes.set_xlabel("A dot is a problem, and a bar the geometric mean")
    figure.suptitle(f"libjitgemm's speed over that of the fastest peer, on an {gpu}")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("svg", type=Path)
    arguments = parser.parse_args()
    # The same results then give the same file, and its text stays text.
    with rc_context({"svg.hashsalt": "jitgemm", "svg.fonttype": "none", "font.size": 9}):
        draw(*read_ratios(arguments.results)).savefig(arguments.svg, metadata={"Date": None})


if __name__ == "__main__":
    main()
