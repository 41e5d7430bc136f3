from sgdtool.kernels.types cimport Bytes, Double, Size

cdef Double exact_decimal(Bytes text, Size start, Size end) noexcept nogil
