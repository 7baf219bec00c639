"""How a run of training is going, as a line, a JSON file and a picture."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from engines.training.run import VERSION, Point, replacing

NUMBERS = "curves.json"
PICTURE = "curves.png"
PANEL_PX = (460, 280)
MARGIN_PX = 50
COLOURS = ("#2563b0", "#d2691e")

Series = dict[str, list[tuple[int, float]]]


def line(point: Point) -> str:
    parts = [f"step {point.step:,}", f"{point.seconds / 60:.1f} min", f"loss {point.losses['waypoints']:.4f}"]
    if point.held_out is not None:
        parts.append(f"held out {point.held_out:.4f}")
    if point.walks:
        parts.append(f"the learner arrived in {point.arrivals} of {point.walks} walks")
    if point.progress < 1:
        parts.append(f"about {point.seconds / 60 * (1 / point.progress - 1):.0f} min left")
    return f"[{point.progress:4.0%}] {', '.join(parts)}"


def write(folder: Path, points: Sequence[Point]) -> None:
    with replacing(folder / NUMBERS) as draft:
        draft.write_text(json.dumps({"version": VERSION, "points": [point._asdict() for point in points]}), "utf-8")
    losses = {
        "training": [(point.step, point.losses["waypoints"]) for point in points],
        "held out": [(point.step, point.held_out) for point in points if point.held_out is not None],
    }
    arrivals = {"": [(point.step, point.arrivals / point.walks) for point in points if point.walks]}
    picture = Image.new("RGB", (2 * PANEL_PX[0], PANEL_PX[1]), "white")
    picture.paste(_panel("Loss of the waypoints", losses, points[-1].step, logarithmic=True))
    picture.paste(_panel("Arrivals of the learner", arrivals, points[-1].step, logarithmic=False), (PANEL_PX[0], 0))
    with replacing(folder / PICTURE) as draft:
        picture.save(draft, "PNG")


def _panel(title: str, series: Series, steps: int, *, logarithmic: bool) -> Image.Image:
    panel = Image.new("RGB", PANEL_PX, "white")
    pen, font = ImageDraw.Draw(panel), ImageFont.load_default(13)
    left, top, right, bottom = MARGIN_PX, MARGIN_PX - 10, PANEL_PX[0] - 20, PANEL_PX[1] - 30
    marks = {0.0: "0%", 0.5: "50%", 1.0: "100%"}
    if logarithmic:
        series = {name: [(step, math.log10(max(y, 1e-6))) for step, y in line] for name, line in series.items()}
        powers = [y for line in series.values() for _, y in line]
        marks = {power: f"{10.0**power:g}" for power in range(math.floor(min(powers)), math.floor(max(powers)) + 2)}

    def at(step: float, y: float) -> tuple[float, float]:
        height = (y - min(marks)) / (max(marks) - min(marks))
        return left + (right - left) * step / steps, bottom - (bottom - top) * height

    pen.text((left, 12), title, "black", font)
    pen.text((right, bottom + 8), f"step {steps:,}", "grey", font, "ra")
    for y, label in marks.items():
        pen.line([at(0, y), at(steps, y)], "lightgrey")
        pen.text((left - 6, at(0, y)[1]), label, "grey", font, "rm")
    for number, (name, line) in enumerate(series.items()):
        pen.text((right - 70 * number, 12), name, COLOURS[number], font, "ra")
        pen.line([at(*point) for point in line], COLOURS[number], 2)
        for point in line:
            pen.circle(at(*point), 2, COLOURS[number])
    return panel
