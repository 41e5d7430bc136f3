# cython: boundscheck=False, wraparound=False, cdivision=True
"""The default update for two classes and sparse features, written plainly in doubles. `stream.py` compiles it."""

import cython
from cython.cimports.libc.math import exp, log1p, sqrt


def learn(table: cython.double[:, :], solver, rows, picks: cython.long[:], factor: cython.double):
    """`table` has G, w and the lag of each feature, and last those of the bias."""
    starts: cython.long[:] = rows.starts
    slots: cython.uint[:] = rows.indices
    values: cython.float[:] = rows.values
    labels: cython.double[:] = rows.labels
    eta0: cython.double = solver.recipe.eta0
    noise: cython.double = solver.recipe.noise
    rate: cython.double = solver.recipe.bias_rate
    seen: cython.double = solver.seen
    bias: cython.long = table.shape[0] - 1
    place: cython.long
    entry: cython.long
    x: cython.double
    for place in range(picks.shape[0]):
        row: cython.long = picks[place]
        score: cython.double = table[bias, 1]
        reach: cython.double = eta0 * rate / sqrt(1 + table[bias, 0])
        for entry in range(starts[row], starts[row + 1]):
            x = factor * values[entry]
            score += x * table[slots[entry], 1]
            reach += eta0 * x * x / sqrt(1 + table[slots[entry], 0])
        sign: cython.double = 2 * labels[row] - 1
        slope: cython.double = -sign / (1 + exp(sign * score))
        push: cython.double = -eta0 * slope * min(1.0, log1p(exp(-sign * score)) / (reach * slope * slope + 1e-300))
        mass: cython.double = ((seen + place) / 65536) ** 4
        for entry in range(starts[row], starts[row + 1] + 1):
            slot: cython.long = slots[entry] if entry < starts[row + 1] else bias
            x = factor * values[entry] if slot != bias else sqrt(rate)
            move: cython.double = push * (x if slot != bias else rate) / sqrt(1 + table[slot, 0])
            table[slot, 0] += slope * slope * x * x / noise
            table[slot, 1] += move
            table[slot, 2] += mass * move
