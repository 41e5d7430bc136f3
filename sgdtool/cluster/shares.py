"""Dividing the input among tasks."""

import math
import os
from dataclasses import replace

from sgdtool.data.sources import Source
from sgdtool.data.unpack import unpacked
from sgdtool.errors import UsageError

Share = list[Source]

SLICES_IN_A_SHARE, LEAST_SLICE_BYTES = 128, 1 << 14
FILES_IN_A_MIXED_SHARE = 32


def shared(sources: list[Source]) -> list[Source]:
    """With paths that a worker can follow from any folder."""
    for source in sources:
        if not source.can_reread:
            raise UsageError(f"--cluster needs files that the workers can read, and {source.name} is a stream")
    return [replace(source, path=os.path.abspath(source.path)) for source in sources]


def deal(sources: list[Source], count: int, mixed: bool = False) -> list[Share]:
    """Up to `count` shares. Each has slices from all over the plain files, so that it is like the whole.

    A packed file must be unpacked once for each share that draws on it, so it is spread widely only if `mixed`.
    """
    total = max(sum(source.size or 0 for source in sources), 1)
    slice_bytes = max(total / (count * SLICES_IN_A_SHARE), LEAST_SLICE_BYTES)
    slices = []
    for source in sources:
        size = source.size or 0
        with unpacked(source) as stream:
            packed = stream.packed
        if packed:
            parts = min(math.ceil(count * size / total * (FILES_IN_A_MIXED_SHARE if mixed else 1)), count)
            slices += [replace(source, stride=(part, parts)) for part in range(parts)]
        else:
            parts = math.ceil(size / slice_bytes)
            slices += [
                replace(source, span=(size * part // parts, size * (part + 1) // parts)) for part in range(parts)
            ]
    return [slices[first::count] for first in range(min(count, len(slices)))] or [sources]
