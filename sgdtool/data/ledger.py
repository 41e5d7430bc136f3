"""--new-only: which bytes of the input a model has not learned. Content decides; names and packing do not."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace

from sgdtool.data.sources import Prefix, Source
from sgdtool.data.unpack import unpacked
from sgdtool.errors import UsageError


def unlearned(sources: list[Source], learned: Iterable[Prefix], note: Callable[[str], None]) -> list[Source]:
    """The sources that hold something new, each narrowed to that part."""
    known, fresh = set(learned), []
    for source in sources:
        if not source.can_reread:
            raise UsageError(f"--new-only needs files, and {source.name} can be read only once")
        with unpacked(source) as stream:
            skip, last_line_end, last_text = stream.prefix, 0, 0
            for length in [*sorted({prefix.length for prefix in known}), math.inf]:
                for part in stream.scan(length):
                    start = stream.length - len(part)
                    if line_end := part.rfind(b"\n") + 1 or part.rfind(b"\r") + 1:
                        last_line_end = start + line_end
                    last_text = stream.length if not part.isspace() else last_text
                if stream.length < length:
                    break
                skip = stream.prefix if stream.prefix in known else skip
            # A plain log may be in mid-write. A packed one is finished.
            stop = stream.length if stream.packed else last_line_end
            if stream.length > max(stop, skip.length):
                note(f"{source.name}: the last line has no line end yet, so it is left for a later run.")
            if min(stop, last_text) > skip.length:
                fresh.append(replace(source, skip=skip, stop=stop))
                known.add(stream.prefix)
    return fresh
