"""The default run on each build of the kernels that this processor can run."""

import shlex
import sys
from collections.abc import Callable

import shapes
from timing import head, in_turn, row

from sgdtool.kernels.cpu import wider_builds

RUN_ON = """
import sys, types
sys.modules["sgdtool.kernels.cpu"] = types.SimpleNamespace(wider_builds=lambda: {})
from sgdtool.cli.main import run
run()
"""


def run(size: float, rounds: int, chosen: Callable[[str], bool]) -> None:
    names = [*wider_builds(), "16-byte vectors"]
    programs = [shlex.quote(RUN_ON.format(wider_builds()[skipped:])) for skipped in range(len(names))]
    head("Input", *names)
    for shape in filter(chosen, shapes.ROWS):
        data = shapes.written(shape, size)
        results = in_turn([f"{sys.executable} -c {program} train {data} -o own" for program in programs], rounds)
        row(shapes.describe(shape, data), *(f"{seconds:.2f}" for seconds, _ in results))
