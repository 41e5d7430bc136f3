from sgdtool.kernels.types cimport Floats, Size, Words

cdef Size tidy_pairs(Words indices, Floats values, Size first, Size end) noexcept nogil
