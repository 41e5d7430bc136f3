"""The coordinates that the exact solvers work in. They change how soon the optimum is found, and not where it is.

The features are brought to one size, and the dense ones are centred and whitened. The penalty is carried along, so it
differs from one coordinate to the next. The coordinates are: the dense features, the bias, and then every slot.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from sgdtool.data.rows import Array, Rows
from sgdtool.exact.store import Batch
from sgdtool.scaling.auto import AutoUnits
from sgdtool.scaling.units import dense_part
from sgdtool.solvers.dense import MOST_DECORRELATED, NO_BASIS, principal_bases

WHITENING_CELLS = 2_000_000


class Frame:
    def __init__(self, sample: Rows, width: int, bias: str, may_mix: bool) -> None:
        """`sample` is in random order. Under an L1 penalty, features may not be mixed."""
        order = np.arange(len(sample))
        self._units = units = AutoUnits(centre=bias == "free", one_factor=False, keep_far=True)
        units.observe(sample, width, order)
        units.fit_far_values(sample)
        self._bias, self._basis = bias, NO_BASIS
        self.bias_place = len(units.dense)
        squares = np.broadcast_to(np.square(units.all_factors[:, 0], dtype=np.float64), width)
        self.multiples = np.r_[squares[units.dense], bias == "penalised", squares]  # of λ; its root is that of l1
        turned = units.dense[:MOST_DECORRELATED]
        if may_mix and len(turned):
            matrix = units.dense_matrix(sample, order[: WHITENING_CELLS // len(units.dense)])[:, : len(turned)]
            self._basis = principal_bases(turned, matrix, len(sample), squares[turned], whole=True)[0]
            self.multiples[: len(turned)] = self._basis.penalties

    def start(self, bias: Array) -> Array:
        point = np.zeros((len(self.multiples), len(bias)))
        point[self.bias_place] = bias
        return point

    def batches(self, parts: Iterable[Rows]) -> Iterator[Batch]:
        width, turn, count = self.bias_place, self._basis.directions.T, 0
        for part in parts:
            for block in self._units.blocks(part, np.arange(len(part))):
                dense = np.full((len(block), width + 1), self._bias != "none", np.float32)
                if width:
                    dense[:, :width] = dense_part(block, width)[block.starts[:-1]]
                    dense[:, : len(turn)] = dense[:, : len(turn)] @ turn
                yield Batch(count + np.arange(len(block)), dense, block.picked(np.arange(len(block)), skip=width))
                count += len(block)

    def weights_at(self, point: Array) -> tuple[Array, Array]:
        """The weights and the bias, for the features as they were given."""
        weights, turn = point[self.bias_place + 1 :].copy(), self._basis.directions.T
        weights[self._units.dense] = point[: self.bias_place]
        weights[self._basis.slots] = turn @ point[: len(turn)]
        return self._units.fold(weights, point[self.bias_place])[:2]
