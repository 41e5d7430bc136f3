"""Labels to their places among the classes."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import fabs, rint
from cython.cimports.sgdtool.kernels.types import Bytes, Double, Doubles, Size, Sizes


def find_classes(labels: Doubles, classes: Doubles) -> Any:
    """Each label's place in the ascending `classes`, or -1. Unlike `searchsorted`, it takes no branch on the data."""
    result = np.full(labels.shape[0], -1, np.int64)
    places: Sizes = result
    row: Size
    with cython.nogil:
        for row in range(labels.shape[0] if classes.shape[0] else 0):
            low: Size = 0
            span: Size = classes.shape[0]
            while span > 1:
                half: Size = span >> 1
                low += half * (classes[low + half] <= labels[row])
                span -= half
            places[row] = low if classes[low] == labels[row] else -1
    return result


def not_classes(labels: Doubles, limit: Double) -> Any:
    """Marks the labels that are no whole number of a size below `limit`."""
    result = np.empty(labels.shape[0], bool)
    marks: Bytes = result.view(np.uint8)
    row: Size
    for row in range(labels.shape[0]):  # with the GIL, as handing it over would take longer
        marks[row] = (labels[row] != rint(labels[row])) | (fabs(labels[row]) >= limit)
    return result
