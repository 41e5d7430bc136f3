"""The only compiled code: typed Python, built by Cython. Kernels do no I/O and run without the GIL."""

import os

from sgdtool.kernels.cpu import has_avx2

if has_avx2():
    __path__.insert(0, os.path.join(__path__[0], "avx2"))
