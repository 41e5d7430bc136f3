from sgdtool.kernels.types cimport Double, DoublePointer, Doubles, Size

cdef class Judge:
    cdef Size kind
    cdef Double parameter
    cdef readonly Size outputs
    cdef Doubles scores
    cdef Doubles slopes
    cdef Double loss
    cdef Double room
    cdef Double miss

    cdef void assess(self, Double target) noexcept nogil
    cdef void count(self, Double target, Double weight, DoublePointer tally) noexcept nogil
