"""Compile the kernels. SGDTOOL_CHECKED=1 builds them with bounds checks."""

import copy
import os
import subprocess
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

PACKAGE = "sgdtool.kernels"
SHARED = f"{PACKAGE}._runtime"  # Cython's own support code, once for all kernels
CHECKED = os.environ.get("SGDTOOL_CHECKED") == "1"
WITH_WIDER = sysconfig.get_platform().endswith("x86_64") and not CHECKED
BUILD = Path("build", "checked" if CHECKED else "release")
# Nothing here lets the compiler reorder or fuse arithmetic, so the width of its vectors never changes a result.
FLAGS = ["-O3", "-g0", "-fno-wrapv", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off"]
AVX2 = ["avx2", "bmi", "bmi2", "popcnt"]
# VBMI2 leaves out the first processors with AVX-512, which slow their clocks to run it.
AVX512 = [*AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vbmi2"]
WIDER = {"avx2": (32, AVX2), "avx512": (64, AVX512)}  # by folder: the bytes of a vector, and what it needs
GAIN_BY_AVX512 = {f"{PACKAGE}.{name}" for name in ("plain", "dense", "losses", "survey")}
MACROS = [("CYTHON_INLINE", "inline __attribute__((always_inline))")]
MACROS += [
    (name, "(" + " && ".join(f'__builtin_cpu_supports("{need}")' for need in needs) + ")" if WITH_WIDER else "0")
    for name, needs in (("CPU_HAS_AVX2", AVX2), ("CPU_HAS_AVX512", AVX512))
]
DIRECTIVES = {"boundscheck": CHECKED, "initializedcheck": CHECKED, "wraparound": False, "cdivision": True}


def vector_macros(width: int, is_clang: bool) -> list[tuple[str, str]]:
    """For kernels/vectors.pxd, with vectors of `width` bytes. Cython cannot write a vector's literal."""
    size, count = f"__attribute__((vector_size({width})))", width // 4
    shuffle = "__builtin_shufflevector(a, b, %s)" if is_clang else f"__builtin_shuffle(a, b, (int {size}){{%s}})"
    evens = [four + place for four in range(0, count, 4) for place in (0, 2, count, count + 2)]
    return [
        ("VECTOR_BYTES", str(width)),
        ("SPREAD(x)", f"((float {size}){{{', '.join(['x'] * count)}}})"),
        (
            "JOINED(fours)",
            f"((float {size})(__int128 {size}){{{', '.join(f'fours[{at}]' for at in range(count // 4))}}})",
        ),
        ("EVENS(a,b)", shuffle % ", ".join(str(place) for place in evens)),
        ("ODDS(a,b)", shuffle % ", ".join(str(place + 1) for place in evens)),
    ]


class BuildEachApart(build_ext):
    """Two builds of one source must not share an object file."""

    def build_extension(self, extension: Extension) -> None:
        is_clang = b"clang" in subprocess.check_output([*self.compiler.compiler_so, "--version"])
        folder = extension.name.split(".")[-2]
        extension.define_macros = MACROS + vector_macros(WIDER[folder][0] if folder in WIDER else 16, is_clang)
        apart = copy.copy(self)
        apart.build_temp = os.path.join(self.build_temp, extension.name)
        build_ext.build_extension(apart, extension)


def widened(kernel: Extension, folder: str) -> Extension:
    """The same C again, in a folder that `kernels/__init__.py` prefers where the processor allows."""
    wide, (vector_bytes, needs) = copy.copy(kernel), WIDER[folder]
    wide.name = kernel.name.replace(PACKAGE, f"{PACKAGE}.{folder}")
    wide.extra_compile_args = [*FLAGS, *(f"-m{need}" for need in needs), f"-mprefer-vector-width={8 * vector_bytes}"]
    return wide


sources = sorted(Path("sgdtool/kernels").glob("[!_]*.py"))
extensions = [
    Extension(
        f"{PACKAGE}.{source.stem}",
        [str(source)],
        libraries=["m"],  # or else exp and log are bound to their oldest and slowest versions
        extra_compile_args=FLAGS,
    )
    for source in sources
]
extensions = cythonize(
    [*extensions, Extension(SHARED, [], extra_compile_args=["-g0"])],
    build_dir=str(BUILD),
    compiler_directives=DIRECTIVES,
    shared_utility_qualified_name=SHARED,
)
if WITH_WIDER:
    kernels = [kernel for kernel in extensions if kernel.name not in (SHARED, f"{PACKAGE}.cpu")]
    extensions += [widened(kernel, "avx2") for kernel in kernels]
    extensions += [widened(kernel, "avx512") for kernel in kernels if kernel.name in GAIN_BY_AVX512]

setup(
    ext_modules=extensions,
    cmdclass={"build_ext": BuildEachApart},
    options={"build": {"build_base": str(BUILD)}, "build_ext": {"parallel": os.cpu_count()}},
)
