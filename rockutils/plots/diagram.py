"""The architecture diagram of FSHNet."""

import itertools
from collections.abc import Mapping

from matplotlib.axes import Axes

from rockutils.plots.captions import display_name

FROZEN, TRAINED, PLAIN = "#D3E7F4", "#FBE0A6", "#EEEEEE"


def architecture(channels: Mapping[str, int], units: int, kept: int, ax: Axes) -> None:
    """Draw two backbones, each with its number of channels, their head, and the SVM stage."""
    boxes: dict[str, tuple[float, float, str, str]] = {
        "image": (0, 0.5, "Image\n224 x 224", PLAIN),
        "join": (4, 0.5, f"Join\n{sum(channels.values()):,}\nfeatures", PLAIN),
        "dense": (5, 1, f"Stage 1\nDense {units}", TRAINED),
        "softmax": (6, 1, "Softmax", TRAINED),
        "select": (5, 0, f"Stage 2\nReliefF\nkeeps {kept}", TRAINED),
        "svm": (6, 0, "Linear SVM", TRAINED),
    }
    paths = [["join", "dense", "softmax"], ["join", "select", "svm"]]
    for row, (name, count) in zip((1, 0), channels.items(), strict=True):
        boxes[f"{name} trunk"] = 1, row, f"{display_name(name)}\nfrozen layers", FROZEN
        boxes[f"{name} block"] = 2.1, row, "Last block\nfine-tuned", TRAINED
        boxes[f"{name} pool"] = 3.1, row, f"Average\n{count:,}\nfeatures", PLAIN
        paths.append(["image", f"{name} trunk", f"{name} block", f"{name} pool", "join"])
    patches = {}
    for name, (x, y, text, colour) in boxes.items():
        box = {"boxstyle": "round,pad=0.5", "facecolor": colour, "edgecolor": "0.4"}
        patches[name] = ax.text(x, y, text, ha="center", va="center", bbox=box).get_bbox_patch()
    for path in paths:
        for start, end in itertools.pairwise(path):
            arrow = {"arrowstyle": "-|>", "color": "0.3"}
            ends = {"patchA": patches[start], "patchB": patches[end]}
            ax.annotate("", boxes[end][:2], boxes[start][:2], arrowprops=arrow | ends, zorder=4)
    ax.set(xlim=(-0.5, 6.5), ylim=(-0.4, 1.4))
    ax.axis("off")
