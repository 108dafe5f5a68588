"""What CSS and the old HTML attributes say about whether text can be seen."""

import re
from functools import lru_cache
from typing import NamedTuple

Colour = tuple[int, int, int]

WHITE: Colour = (255, 255, 255)
UNKNOWN: Colour = (-999, -999, -999)
"""An image, or a colour that we cannot read: text is taken to show against it."""

MAX_STYLE_CHARS = 2000
MIN_CONTRAST = 24
MIN_FONT_PIXELS = 3.0
MIN_OPACITY = 0.1
OFF_SCREEN_PIXELS = -900

_NAMED: dict[str, Colour] = {
    "white": WHITE,
    "snow": (255, 250, 250),
    "ivory": (255, 255, 240),
    "ghostwhite": (248, 248, 255),
    "black": (0, 0, 0),
    "red": (255, 0, 0),
    "lime": (0, 255, 0),
    "green": (0, 128, 0),
    "blue": (0, 0, 255),
    "navy": (0, 0, 128),
    "yellow": (255, 255, 0),
    "gray": (128, 128, 128),
    "grey": (128, 128, 128),
    "silver": (192, 192, 192),
}
_SEE_THROUGH = re.compile(r"transparent|rgba\(.*,\s*0(?:\.0+)?\s*\)")
_HEX = re.compile(r"#?([0-9a-f]{6}|[0-9a-f]{3})\b")
_RGB = re.compile(r"rgba?\(\s*(\d{1,3})[\s,]+(\d{1,3})[\s,]+(\d{1,3})")
_LENGTH = re.compile(r"(-?\d{0,9}\.?\d{1,9})\s*([a-z%]*)")
_PIXELS = {"em": 16.0, "rem": 16.0, "pt": 1.33, "%": 0.16, "px": 1.0, "": 1.0}
_COMMENT = re.compile(r"/\*.*?(?:\*/|$)", re.DOTALL)


class Style(NamedTuple):
    """An element's own looks. None means that it inherits."""

    removed: bool = False
    tiny: bool | None = None
    invisible: bool | None = None
    colour: Colour | None = None
    background: Colour | None = None


def parse(declarations: str) -> Style:
    """Read a style attribute, or the body of a style sheet's rule."""
    return _parse(declarations) if len(declarations) <= MAX_STYLE_CHARS else Style()


@lru_cache(maxsize=1024)
def _parse(declarations: str) -> Style:
    rules: dict[str, str] = {}
    for declaration in _COMMENT.sub("", declarations.lower()).split(";"):
        name, _, value = declaration.partition(":")
        if not rules.get(name := name.strip(), "").endswith("important"):
            rules[name] = value.strip()
    size = _pixels(rules.get("font-size") or rules.get("font", "").removeprefix("normal "))
    sized = "font-size" in rules or "font" in rules
    ink = rules.get("color")
    visibility = rules.get("visibility")
    return Style(
        removed=_is_removed(rules) or bool(ink and _SEE_THROUGH.match(ink)),
        tiny=(size is not None and size < MIN_FONT_PIXELS) if sized else None,
        invisible=visibility.startswith(("hidden", "collapse")) if visibility else None,
        colour=colour(ink) if ink else None,
        background=_background(rules),
    )


@lru_cache(maxsize=256)
def colour(value: str) -> Colour:
    """Read a CSS or HTML colour."""
    value = value.strip().lower()
    if digits := _HEX.match(value):
        code = digits[1] if len(digits[1]) == 6 else "".join(digit * 2 for digit in digits[1])
        return int(code[:2], 16), int(code[2:4], 16), int(code[4:], 16)
    if channels := _RGB.match(value):
        return int(channels[1]), int(channels[2]), int(channels[3])
    return _NAMED.get(value.partition("!")[0].strip(), UNKNOWN)


@lru_cache(maxsize=1024)
def blends(ink: Colour, paper: Colour) -> bool:
    """Whether text of one colour disappears against the other."""
    distance = sum(abs(one - other) for one, other in zip(ink, paper, strict=True))
    return ink != UNKNOWN and distance < MIN_CONTRAST


def _background(rules: dict[str, str]) -> Colour | None:
    if "(" in rules.get("background-image", "") or "url(" in rules.get("background", ""):
        return UNKNOWN
    value = rules.get("background-color") or rules.get("background")
    return None if not value or value == "none" or _SEE_THROUGH.match(value) else colour(value[:60])


def _is_removed(rules: dict[str, str]) -> bool:
    def below(limit: float, *names: str) -> bool:
        lengths = (_pixels(rules[name]) for name in names if name in rules)
        return any(length is not None and length < limit for length in lengths)

    clipped = rules.get("overflow", "").startswith("hidden")
    return (
        rules.get("display", "").startswith("none")
        or below(MIN_OPACITY, "opacity")
        or below(OFF_SCREEN_PIXELS, "left", "top", "text-indent", "margin-left")
        or (clipped and below(MIN_FONT_PIXELS, "height", "max-height", "width", "max-width"))
    )


def _pixels(value: str) -> float | None:
    length = _LENGTH.match(value)
    return float(length[1]) * _PIXELS.get(length[2], 16.0) if length else None
