"""A source's bytes: unpacked, counted and hashed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BufferedIOBase
from typing import BinaryIO, cast

from xopen import xopen
from xxhash import xxh3_64

from sgdtool.data.sources import Prefix, Source
from sgdtool.errors import SgdtoolError, failing_as

HEAD_BYTES = 128
SCAN_BYTES = 1 << 18


@contextmanager
def unpacked(source: Source, eager: bool = False, hashed: bool = True) -> Iterator["Unpacked"]:
    """With `eager`, a read from a pipe gives what has arrived, and waits for no more. `hashed` allows `prefix`."""
    with failing_as(f"cannot read {source.name}"), source.open() as stored:
        if (source.span or source.stride) and os.fstat(stored.fileno()).st_size != source.size:
            raise SgdtoolError(f"{source.name} is not the size that the client saw; it changed, or is another copy")
        if source.span:
            start, end = map(source.line_start, source.span)
            stored.seek(start)
            yield Unpacked(replace(source, stop=end - start), stored, stored, eager, hashed)
        else:
            with xopen(stored, "rb", threads=0) as stream:
                yield Unpacked(source, stored, stream, eager, hashed)


class Unpacked:
    def __init__(self, source: Source, stored: BinaryIO, stream: BinaryIO, eager: bool, hashed: bool) -> None:
        self.packed, self.hashed = stream is not stored, hashed
        self.length = 0
        self._source, self._stored, self._hash, self._head_hash = source, stored, xxh3_64(), xxh3_64()
        self._stream, self._eager = cast(BufferedIOBase, stream), eager and source.size is None

    @property
    def prefix(self) -> Prefix:
        """What has been read so far."""
        assert self.hashed
        return Prefix(self.length, self._hash.intdigest(), self._head_hash.intdigest())

    @property
    def stored_position(self) -> int:
        return self._stored.tell() if self._stored.seekable() else self.length

    def read(self, into: memoryview) -> int:
        """Returns the number of bytes, which is 0 at the end."""
        if self._source.stop is not None:
            into = into[: self._source.stop - self.length]
        if not len(into):
            return 0
        try:
            if self._eager:  # not `readinto1`, which waits for more even when it has something buffered
                arrived = self._stream.read1(len(into))
                count = len(arrived)
                into[:count] = arrived
            else:
                count = self._stream.readinto(into)
        except Exception as error:  # each decompressor has its own classes
            if not self.packed:
                raise
            raise SgdtoolError(f"{self._source.name}: the archive is cut short or damaged ({error})") from error
        if not count and self.packed and self._stored.read(1):
            raise SgdtoolError(f"{self._source.name}: the archive is damaged: part of it cannot be unpacked")
        if self.hashed:
            self._hash.update(into[:count])
            if self.length < HEAD_BYTES:
                self._head_hash.update(into[: min(count, HEAD_BYTES - self.length)])
        self.length += count
        return count

    def scan(self, length: float) -> Iterator[bytearray]:
        """Read on until `length` bytes have been read in all, or to the end."""
        while self.length < length:
            part = bytearray(int(min(SCAN_BYTES, length - self.length)))
            del part[self.read(memoryview(part)) :]
            if not part:
                return
            yield part
