"""The only compiled code: typed Python, built by Cython. Kernels do no I/O and run without the GIL."""

import os

from sgdtool.kernels.cpu import wider_builds

__path__[:0] = [os.path.join(__path__[0], build) for build in wider_builds()]
