"""Which builds of the kernels this processor can run."""

from cython.cimports.sgdtool.kernels.types import CPU_HAS_AVX2, CPU_HAS_AVX512


def wider_builds() -> list[str]:
    """The widest first."""
    return [build for build, runs in (("avx512", CPU_HAS_AVX512), ("avx2", CPU_HAS_AVX2)) if runs]
