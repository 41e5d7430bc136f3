"""Where labelled rows come from: files, or rows that were parsed before and kept."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np

from sgdtool.data.label_sets import LabelSets
from sgdtool.data.reader import Block, Reading, read_blocks
from sgdtool.data.rows import Array, Rows
from sgdtool.data.shelf import Shelf
from sgdtool.data.sources import Prefix, Source, describe
from sgdtool.labels import LabelReader
from sgdtool.settings import MULTILABEL, RANK, Settings

OnSource = Callable[[Prefix], object]


class Input(ABC):
    def __init__(self, name: str, can_reread: bool = True, sets: LabelSets | None = None) -> None:
        self.name, self.can_reread, self.sets = name, can_reread, sets or LabelSets()
        self.sources: list[Source] = []  # those that reading it will open

    @abstractmethod
    def rows(self, settings: Settings, on_source: OnSource | None = None, queries: bool = False) -> Iterator[Rows]:
        """Blocks as `LabelReader` leaves them, none empty. Each may be overwritten by the next.

        With `queries`, the rows have their query ids even if the task needs none.
        """


def reading_for(kind: str, reading: Reading) -> Reading:
    return replace(reading, label_sets=kind == MULTILABEL, notes=reading.notes or kind in (MULTILABEL, RANK))


class Files(Input):
    def __init__(self, sources: list[Source], reading: Reading) -> None:
        super().__init__(describe(sources), all(source.can_reread for source in sources))
        self.sources, self._reading = sources, reading

    def rows(self, settings: Settings, on_source: OnSource | None = None, queries: bool = False) -> Iterator[Rows]:
        reading = replace(
            self._reading, max_rows=settings.max_rows, weighted=settings.weighted, on_source=on_source, notes=queries
        )
        labelled = LabelReader(settings.kind, settings.loss, self.sets)
        block: Block[Any]
        for block in read_blocks(self.sources, reading_for(settings.kind, reading), lambda rows: None):
            if len(block.rows):
                yield labelled(block)


class Stored(Input):
    """Rows that are parsed once, to be read many times."""

    def __init__(self, name: str, sets: LabelSets, room: float | None = None) -> None:
        super().__init__(name, sets=sets)
        self.count, self.weight = 0, 0.0
        self.read: list[Prefix] = []
        self._shelf = Shelf(room)
        self._chosen: Array | None = None

    @classmethod
    def of(cls, data: Input, settings: Settings, room: float | None = None, queries: bool = False) -> Self:
        stored = cls(data.name, data.sets, room)
        for rows in data.rows(settings, stored.read.append, queries):
            stored.add(rows)
        return stored

    def add(self, rows: Rows) -> None:
        if len(rows):
            self.count, self.weight = self.count + len(rows), self.weight + float(rows.weights.sum(dtype=np.float64))
            self._shelf.append([array.copy() for array in rows.arrays()])

    def where(self, chosen: Array) -> "Stored":
        """A view of the rows that `chosen` marks."""
        part = Stored(self.name, self.sets)
        part._shelf, part._chosen = self._shelf, chosen
        return part

    def blocks(self) -> Iterator[Rows]:
        done = 0
        for place in range(len(self._shelf)):
            rows = Rows(*self._shelf[place])
            chosen, done = None if self._chosen is None else self._chosen[done : done + len(rows)], done + len(rows)
            if chosen is None or chosen.any():
                yield rows if chosen is None else rows.where(chosen)

    def rows(self, settings: Settings, on_source: OnSource | None = None, queries: bool = False) -> Iterator[Rows]:
        yield from self.blocks()
        if on_source:
            for whole in self.read:
                on_source(whole)
