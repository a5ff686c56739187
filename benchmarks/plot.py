"""Draws size against time, with one panel for each sample."""

from collections.abc import Mapping
from pathlib import Path

Curve = list[tuple[float, int]]
COLOURS = {"reducer": "#d1495b", "Shrink Ray": "#00798c", "C-Vise": "#edae49"}
SPECIALIST = "#30638e"


def draw(charts: Mapping[str, Mapping[str, Curve]], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 8), layout="constrained")
    for axes, (name, curves) in zip(figure.subplots(3, 3).flat, charts.items(), strict=False):
        for tool, points in curves.items():
            seconds, sizes = zip(*points, strict=True)
            style = {"color": COLOURS.get(tool, SPECIALIST), "marker": "o", "markevery": [-1], "markersize": 4}
            axes.step([max(each, 0.5) for each in seconds], sizes, where="post", label=tool, **style)
        axes.set(xscale="log", yscale="log", xlabel="seconds", ylabel="nodes" if "onnx" in name else "tokens")
        axes.tick_params(axis="x", which="minor", labelbottom=False)
        axes.set_title(name, fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize=8)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "reducer"}):
        figure.savefig(path, metadata={"Date": None})
