"""Which build of the kernels this processor can run."""

from cython.cimports.sgdtool.kernels.types import CPU_HAS_AVX2


def has_avx2() -> bool:
    return CPU_HAS_AVX2
