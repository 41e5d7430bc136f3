"""The state that --resume needs, as named arrays."""

from collections.abc import Iterable
from typing import Any

import numpy as np

State = dict[str, np.ndarray[Any, np.dtype[Any]]]


def state_of(holder: object, names: Iterable[str]) -> State:
    """A number becomes an array of no dimensions."""
    return {name: np.asarray(getattr(holder, name)) for name in names}


def values_in(state: State, names: Iterable[str]) -> dict[str, Any]:
    return {name: state[name].copy() if state[name].ndim else state[name].item() for name in names}


def restore(holder: object, state: State, names: Iterable[str]) -> None:
    for name, value in values_in(state, names).items():
        setattr(holder, name, value)


def nested(**parts: State) -> State:
    return {f"{group}/{name}": array for group, part in parts.items() for name, array in part.items()}


def part_of(state: State, group: str) -> State:
    return {name.removeprefix(f"{group}/"): array for name, array in state.items() if name.startswith(f"{group}/")}
