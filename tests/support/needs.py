"""What some tests need from outside. They skip without it, but fail in CI."""

import os
import shutil
import tarfile
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("SPAMD_TEST_DATA", ROOT.parent / "shared"))


def lacking(what):
    if os.environ.get("CI"):
        pytest.fail(f"CI must have {what}")
    pytest.skip(f"needs {what}")


def program(name):
    """The path of an installed program."""
    return shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin") or lacking(name)


def root():
    if os.geteuid() != 0:
        lacking("root")


def shared(name):
    """A path in the folder of public test data."""
    return DATA / name if (DATA / name).exists() else lacking(f"the public data {name}")


def corpus(name):
    """(label, path) for each message of a public corpus, unpacked once for each user."""
    archive = shared(f"corpora/{name}.tar.xz")
    cache = Path(tempfile.gettempdir(), f"spamd-corpora-{os.getuid()}")
    if not (cache / name).exists():
        cache.mkdir(0o700, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as draft, tarfile.open(archive) as tar:
            tar.extractall(draft, filter="data")
            if not (cache / name).exists():
                Path(draft, name).rename(cache / name)
    lines = (line.split() for line in (cache / name / "index").read_text().splitlines())
    return [(label, cache / name / path) for label, path in lines]
