"""Draws how many times faster than its peers qops is."""

import importlib
from collections.abc import Mapping, Sequence
from pathlib import Path

# By name, because `make test` checks this file's types without it installed.
matplotlib = importlib.import_module("matplotlib")
figures = importlib.import_module("matplotlib.figure")

# For each peer, its time over ours on each kind of work; NaN where it has none.
Ratios = Mapping[str, Sequence[float]]


def draw(
    file: Path, title: str, works: Sequence[str], panels: Mapping[str, Ratios]
) -> None:
    figure = figures.Figure(figsize=(9, 1.6 + 0.27 * len(works)), layout="constrained")
    figure.suptitle(title)
    all_axes = figure.subplots(1, len(panels), sharex=True, sharey=True)
    for axes, (name, ratios) in zip(all_axes, panels.items(), strict=True):
        axes.axvline(1, color="black", linewidth=1)
        for marker, (peer, values) in zip("oD", ratios.items(), strict=True):
            axes.plot(values, works, marker, label=peer)
        axes.set(title=name, xscale="log", xlabel="the peer's time over qops's")
        axes.set_xticks([1, 1.5, 2, 3, 5, 10], ["1x", "1.5x", "2x", "3x", "5x", "10x"])
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    all_axes[0].invert_yaxis()
    all_axes[-1].legend(loc="lower right")
    file.parent.mkdir(exist_ok=True)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "qops"}):
        figure.savefig(file, metadata={"Date": None, "Creator": None})
    print(f"\nThe chart is in {file}")
