"""Line charts as inline SVG."""

from collections.abc import Callable, Sequence
from html import escape
from typing import NamedTuple

WIDTH, HEIGHT = 640, 320
LEFT, RIGHT, TOP, BOTTOM = 60, 620, 30, 270


class Axis(NamedTuple):
    title: str
    ticks: Sequence[float]
    """Rising; the first and the last are the axis's ends, and values beyond them are clipped."""
    stretch: Callable[[float], float] = float

    def share(self, value: float) -> float:
        """How far along the axis a value lies, from 0 to 1."""
        low, high = self.ticks[0], self.ticks[-1]
        along = self.stretch(min(max(value, low), high)) - self.stretch(low)
        return along / (self.stretch(high) - self.stretch(low))


class Line(NamedTuple):
    name: str
    colour: str
    points: Sequence[tuple[float, float]]


def chart(title: str, across: Axis, up: Axis, lines: Sequence[Line]) -> str:
    def x(value: float) -> str:
        return f"{LEFT + (RIGHT - LEFT) * across.share(value):.1f}"

    def y(value: float) -> str:
        return f"{BOTTOM - (BOTTOM - TOP) * up.share(value):.1f}"

    shapes = [
        _label((LEFT + RIGHT) // 2, HEIGHT - 8, across.title, "middle"),
        _label(0, TOP - 14, up.title, "start"),
    ]
    for tick in across.ticks:
        shapes.append(f'<path class="grid" d="M{x(tick)} {TOP}V{BOTTOM}"/>')
        shapes.append(_label(x(tick), BOTTOM + 18, f"{tick:g}", "middle"))
    for tick in up.ticks:
        shapes.append(f'<path class="grid" d="M{LEFT} {y(tick)}H{RIGHT}"/>')
        shapes.append(_label(LEFT - 8, float(y(tick)) + 4, f"{tick:g}", "end"))
    for place, line in enumerate(reversed(lines)):
        points = " ".join(f"{x(first)},{y(second)}" for first, second in line.points)
        shapes.append(f'<polyline stroke="{line.colour}" points="{points}"/>')
        shapes.append(_label(RIGHT - 110 * place, TOP - 14, line.name, "end", line.colour))
    return (
        f'<h2>{escape(title)}</h2><svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img"'
        f' aria-label="{escape(title)}">{"".join(shapes)}</svg>'
    )


def _label(x: float | str, y: float, text: str, anchor: str, colour: str = "#444") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{escape(text)}</text>'
