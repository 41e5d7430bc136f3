"""Compile the kernels. SGDTOOL_CHECKED=1 builds them with bounds checks."""

import copy
import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

PACKAGE = "sgdtool.kernels"
SHARED = f"{PACKAGE}._runtime"  # Cython's own support code, once for all kernels
CHECKED = os.environ.get("SGDTOOL_CHECKED") == "1"
WITH_AVX2 = sysconfig.get_platform().endswith("x86_64") and not CHECKED
BUILD = Path("build", "checked" if CHECKED else "release")
# Nothing here lets the compiler reorder or fuse arithmetic, so the width of its vectors never changes a result.
FLAGS = ["-O3", "-g0", "-fno-wrapv", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off"]
MACROS = [
    ("CYTHON_INLINE", "inline __attribute__((always_inline))"),
    ("CPU_HAS_AVX2", '(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))' if WITH_AVX2 else "0"),
]
DIRECTIVES = {"boundscheck": CHECKED, "initializedcheck": CHECKED, "wraparound": False, "cdivision": True}


class BuildEachApart(build_ext):
    """Two builds of one source must not share an object file."""

    def build_extension(self, extension: Extension) -> None:
        apart = copy.copy(self)
        apart.build_temp = os.path.join(self.build_temp, extension.name)
        build_ext.build_extension(apart, extension)


def for_avx2(kernel: Extension) -> Extension:
    """The same C again, in the folder that `kernels/__init__.py` prefers where the processor allows."""
    wide = copy.copy(kernel)
    wide.name = kernel.name.replace(PACKAGE, f"{PACKAGE}.avx2")
    wide.extra_compile_args = [*FLAGS, "-mavx2", "-mbmi", "-mbmi2"]
    return wide


sources = sorted(Path("sgdtool/kernels").glob("[!_]*.py"))
extensions = [
    Extension(f"{PACKAGE}.{source.stem}", [str(source)], extra_compile_args=FLAGS, define_macros=MACROS)
    for source in sources
]
extensions = cythonize(
    [*extensions, Extension(SHARED, [], extra_compile_args=["-g0"])],
    build_dir=str(BUILD),
    compiler_directives=DIRECTIVES,
    shared_utility_qualified_name=SHARED,
)
if WITH_AVX2:
    extensions += [for_avx2(kernel) for kernel in extensions if kernel.name not in (SHARED, f"{PACKAGE}.cpu")]

setup(
    ext_modules=extensions,
    cmdclass={"build_ext": BuildEachApart},
    options={"build": {"build_base": str(BUILD)}, "build_ext": {"parallel": os.cpu_count()}},
)
