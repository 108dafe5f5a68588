"""Files that only their owner can read, and that root creates in that owner's name."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress


def create(path: str, like: str) -> int:
    """Open a new private file. Under root, it belongs to whoever owns `like`."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
    _give_away(descriptor, like)
    return descriptor


def make_folder(path: str, like: str) -> None:
    with suppress(FileExistsError):
        os.mkdir(path, 0o700)
        descriptor = os.open(path, os.O_DIRECTORY | os.O_NOFOLLOW)
        _give_away(descriptor, like)
        os.close(descriptor)


@contextmanager
def draft(path: str, like: str) -> Iterator[str]:
    """The name of an empty private file that is gone afterwards, unless it was `publish`ed."""
    name = f"{path}.{os.urandom(4).hex()}.draft"
    os.close(create(name, like))
    try:
        yield name
    finally:
        for suffix in ("", "-wal", "-shm", "-journal"):
            with suppress(FileNotFoundError):
                os.unlink(name + suffix)


def publish(name: str, path: str) -> None:
    """Rename durably: after a power cut, `path` is the old file or the whole new one."""
    _sync(name)
    os.replace(name, path)
    with suppress(PermissionError):  # a drop box cannot be opened
        _sync(os.path.dirname(path))


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _give_away(descriptor: int, like: str) -> None:
    if os.geteuid() == 0:
        owner = os.stat(like if os.path.exists(like) else os.path.dirname(like))
        os.fchown(descriptor, owner.st_uid, owner.st_gid)
