"""Refusing a model that cannot fit, before the system kills the process without a word."""

import os
import resource
from contextlib import suppress
from functools import cache

from sgdtool.errors import SgdtoolError

BYTES_PER_FEATURE, BYTES_PER_WEIGHT = 64, 24  # at the peak, which comes while saving
BYTES_PER_EXACT_WEIGHT = 360


@cache
def total_memory() -> int:
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError), open("/sys/fs/cgroup/memory.max") as container_limit:
        total = min(total, int(container_limit.read()))
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return total if limit == resource.RLIM_INFINITY else min(total, limit)


def lanes_for(outputs: int) -> int:
    """The adaptive solver pads several outputs to whole vectors."""
    return 1 if outputs == 1 else -(-outputs // 8) * 8


def require_room(features: int, classes: int, exact: bool = False) -> None:
    outputs = lanes_for(classes if classes > 2 else 1)
    needed = features * (BYTES_PER_FEATURE + (BYTES_PER_EXACT_WEIGHT if exact else BYTES_PER_WEIGHT) * outputs)
    if needed > total_memory():
        size = f"{features:,} features" + f" by {classes:,} classes" * (classes > 2)
        raise SgdtoolError(
            f"a model of {size} needs about {needed / 1e9:.1f} GB, and there are {total_memory() / 1e9:.1f} GB; "
            "hash the features into fewer indices, or merge classes"
        )
