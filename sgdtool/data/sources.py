"""What a DATA argument names: a file, a folder of parts, or standard input."""

import fcntl
import os
import re
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BufferedReader
from typing import NamedTuple

from sgdtool.errors import SgdtoolError, UsageError, failing_as, printable

STDIN = "-"
LINE_END = re.compile(rb"[\r\n]")


class Prefix(NamedTuple):
    """The start of a source, known by its unpacked bytes."""

    length: int
    digest: int
    head_digest: int  # of the first few bytes, to find candidates by


@dataclass(frozen=True)
class Source:
    path: str
    status: os.stat_result
    skip: Prefix | None = None  # what to pass over
    stop: int | None = None  # the unpacked length at which to stop
    span: tuple[int, int] | None = None  # of a plain file: only the lines that start within these bytes
    stride: tuple[int, int] | None = None  # (i, n): only the chunks whose number leaves i when divided by n

    @property
    def name(self) -> str:
        return "<stdin>" if self.path == STDIN else printable(self.path)

    @property
    def size(self) -> int | None:
        """Bytes as stored, or None for a pipe."""
        return self.status.st_size if stat.S_ISREG(self.status.st_mode) else None

    @property
    def can_reread(self) -> bool:
        return self.size is not None and self.path != STDIN

    def open(self) -> BufferedReader:
        """The stored bytes. The stream has no file name, so that its content alone tells how it is packed."""
        descriptor = os.dup(0) if self.path == STDIN else os.open(self.path, os.O_RDONLY)
        with suppress(AttributeError, OSError):  # only a pipe, and only on Linux, has a buffer to enlarge
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, 1 << 20)
        return open(descriptor, "rb")

    def line_start(self, offset: int) -> int:
        """Of a plain file: the first at or after `offset`."""
        with self.open() as stream:
            stream.seek(max(offset - 1, 0))
            while offset and (part := stream.peek()):
                if found := LINE_END.search(part):
                    stream.seek(found.end(), os.SEEK_CUR)
                    return stream.tell() + (found[0] == b"\r" and stream.peek()[:1] == b"\n")
                stream.seek(len(part), os.SEEK_CUR)
            return stream.tell()


def find_sources(paths: Iterable[str | os.PathLike[str]]) -> list[Source]:
    """Expand folders, and fail now if anything is missing."""
    names, sources = [os.fspath(path) for path in paths], []
    read_stdin_once(names)
    for name in names:
        if not (found := _expand(name)):
            raise SgdtoolError(f"{printable(name)}: the folder is empty of data files")
        sources += found
    return sources


def read_stdin_once(names: Sequence[str | None]) -> None:
    if names.count(STDIN) > 1:
        raise UsageError("standard input (-) can be read only once")


def _expand(path: str) -> list[Source]:
    with failing_as(f"cannot read {printable(path)}"):
        status = os.fstat(0) if path == STDIN else os.stat(path)
        if path == STDIN or not stat.S_ISDIR(status.st_mode):
            return [Source(path, status)]
        parts = sorted(name for name in os.listdir(path) if not name.startswith(("_", ".")))
    return [source for part in parts for source in _expand(os.path.join(path, part))]


def describe(sources: list[Source]) -> str:
    """A short name for the whole input."""
    return sources[0].name + (f" and {len(sources) - 1} more" if len(sources) > 1 else "")
