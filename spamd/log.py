"""Lines on standard error. Each is one write, so the lines of several processes never mix."""

import os
from contextlib import suppress

MAX_LINE = 2000  # characters


def printable(text: str) -> str:
    """Escape whatever a terminal or a log reader would act on."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def info(text: str) -> None:
    with suppress(OSError):  # a full or closed log must not stop mail
        os.write(2, (printable(text[:MAX_LINE]) + "\n").encode())


def warning(text: str) -> None:
    info(f"warning: {text}")


def error(text: str) -> None:
    info(f"error: {text}")


def bug(doing: str, cause: BaseException) -> None:
    """Report an exception that nothing expected, with the place that raised it."""
    import traceback

    frames = traceback.extract_tb(cause.__traceback__)[-3:]
    where = " < ".join(f"{os.path.basename(f.filename)}:{f.lineno}" for f in reversed(frames))
    error(f"{doing}: {type(cause).__name__}: {cause} ({where})")
