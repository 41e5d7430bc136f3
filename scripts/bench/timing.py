"""Timing whole commands, and printing tables of them."""

import statistics
import subprocess
import sys
from pathlib import Path

SGDTOOL = Path(sys.executable).with_name("sgdtool")
VW = f"{sys.executable} -m vowpalwabbit --quiet"
# A child's peak memory starts at its parent's, so each command is run from a small process of its own.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1], shell=True, check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
SLOW_SECONDS = 4  # a command that takes longer is run once


def output(command: str) -> str:
    return subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout


def measure(command: str) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    seconds, peak = subprocess.check_output([sys.executable, "-c", MEASURE, command]).split()
    return float(seconds), float(peak) / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def in_turn(commands: list[str], rounds: int) -> list[tuple[float, float]]:
    """The median seconds and the peak megabytes of each. They take turns, so that the machine's moods fall on all."""
    runs: list[list[tuple[float, float]]] = [[] for _ in commands]
    for _ in range(rounds):
        for command, own in zip(commands, runs, strict=True):
            if not own or min(own)[0] < SLOW_SECONDS:
                own.append(measure(command))
    return [(statistics.median(run[0] for run in own), max(run[1] for run in own)) for own in runs]


def head(*titles: str, left: int = 1) -> None:
    print()
    row(*titles)
    print("|" + "---|" * left + "--:|" * (len(titles) - left))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
