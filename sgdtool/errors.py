"""Failures that are the user's to mend. Each carries its exit status."""

from collections.abc import Iterator
from contextlib import contextmanager


class SgdtoolError(ValueError):
    """Bad input, or a failed read or write."""

    status = 1


class DivergedError(SgdtoolError):
    """The weights have run away."""


class UsageError(SgdtoolError):
    """Options that are out of range or do not go together."""

    status = 2


class GateError(SgdtoolError):
    """The model is not as good as --require or --keep-best asks."""

    status = 3


def printable(text: str) -> str:
    """`text` with whatever a terminal would act on, or hide, spelled as an escape."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise SgdtoolError(f"this needs {error.name}; in sgdtool's folder, run: pip install '.[{extra}]'") from error


@contextmanager
def failing_as(action: str) -> Iterator[None]:
    """Report an error of the operating system as `action: its reason`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SgdtoolError(f"{action}: {error.strerror or error}") from error
