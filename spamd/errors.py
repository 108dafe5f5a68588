"""Failures of the world, as opposed to bugs. Each names its cause and its fix in one line."""

import os


class SpamdError(Exception):
    """`code` is the exit status, from sysexits.h."""

    code = os.EX_SOFTWARE


class UsageError(SpamdError):
    code = os.EX_USAGE


class DataError(SpamdError):
    """The input is not what it should be."""

    code = os.EX_DATAERR


class NotFoundError(SpamdError):
    code = os.EX_NOINPUT


class TemporaryError(SpamdError):
    """A retry may work."""

    code = os.EX_TEMPFAIL


class ForbiddenError(SpamdError):
    code = os.EX_NOPERM


class SettingsError(SpamdError):
    code = os.EX_CONFIG


def from_code(code: int, message: str) -> SpamdError:
    """Rebuild an error that another process reported."""
    kinds = {kind.code: kind for kind in SpamdError.__subclasses__()}
    return kinds.get(code, SpamdError)(message)
