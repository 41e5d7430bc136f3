"""Output files that appear whole or not at all."""

import errno
import fcntl
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from sgdtool.data.sources import Source
from sgdtool.errors import SgdtoolError, UsageError, failing_as, printable

STDOUT = "-"
DESCRIPTOR_PATHS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


def is_stdout(path: str) -> bool:
    return path in (STDOUT, "/dev/stdout", "/dev/fd/1")


def refuse_overwriting(path: str, inputs: Iterable[Source]) -> None:
    with suppress(OSError):
        status = os.fstat(1) if path == STDOUT else os.stat(path)
        for source in inputs:
            if stat.S_ISREG(status.st_mode) and os.path.samestat(status, source.status):
                raise UsageError(f"the output is also an input ({source.name}); choose another with -o")


@contextmanager
def writing(path: str) -> Iterator[BinaryIO]:
    """A stream to `path`. A regular file is replaced when the block ends, and is left as it was if the block fails.

    Enter this before long work: that finds an unwritable target, and keeps other jobs off it.
    """
    with failing_as(f"cannot write {'to standard output' if path == STDOUT else printable(path)}"):
        if is_stdout(path):
            opened = _closing(open(1, "wb", closefd=False))  # noqa: SIM115
        elif path.startswith(DESCRIPTOR_PATHS) or (os.path.exists(path) and not os.path.isfile(path)):
            opened = _closing(open(path, "ab"))  # noqa: SIM115
        else:
            opened = _replacing(path)
        with opened as stream:
            yield stream


def discard(path: str) -> None:
    """Remove a file that has served its purpose, and whatever a killed run left of its next version."""
    for name in (path, _partial_for(os.path.realpath(path))):
        with suppress(OSError):
            os.unlink(name)


def _partial_for(target: str) -> str:
    folder, name = os.path.split(target)
    return os.path.join(folder, f".{name}.partial")


@contextmanager
def _closing(stream: BinaryIO) -> Iterator[BinaryIO]:
    """Unlike `with stream`, this lets no second failure, from flushing, hide the first."""
    try:
        yield stream
        stream.flush()
    finally:
        with suppress(OSError):
            stream.close()


@contextmanager
def _replacing(path: str) -> Iterator[BinaryIO]:
    if not os.path.basename(path):
        raise IsADirectoryError(errno.EISDIR, "that is not a file's name")
    target = os.path.realpath(path)
    if os.path.exists(target) and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    partial = _partial_for(target)
    with _closing(_claim(partial, path)) as stream:
        try:
            yield stream
            stream.flush()
            with suppress(FileNotFoundError):
                old = os.stat(target)
                with suppress(PermissionError):
                    os.fchown(stream.fileno(), old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
                os.fchmod(stream.fileno(), stat.S_IMODE(old.st_mode))
            os.fsync(stream.fileno())
            os.replace(partial, target)
        except BaseException:
            if _names(partial, stream):
                os.unlink(partial)
            raise


def _claim(partial: str, path: str) -> BinaryIO:
    """Open and lock the partial file. The lock dies with its process, so one left by a killed run is reused."""
    while True:
        stream = open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666), "wb")  # noqa: SIM115
        try:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            stream.close()
            raise SgdtoolError(f"another job is writing {printable(path)}; try again when it has ended") from None
        if _names(partial, stream):  # or else its last owner has just renamed it
            stream.truncate()
            return stream
        stream.close()


def _names(path: str, stream: BinaryIO) -> bool:
    try:
        return os.path.samestat(os.stat(path), os.fstat(stream.fileno()))
    except FileNotFoundError:
        return False
