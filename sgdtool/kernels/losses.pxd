from sgdtool.kernels.types cimport Double, DoublePointer, Doubles, Flag, Size, Sizes

cdef class Judge:
    cdef Size kind
    cdef Double parameter
    cdef readonly Size outputs
    cdef Flag multilabel
    cdef Sizes set_starts
    cdef Sizes set_places
    cdef Doubles scores
    cdef Doubles slopes
    cdef Double loss
    cdef Double room
    cdef Double miss

    cdef void assess(self, Double target) noexcept nogil
    cdef void count(self, Double target, Double weight, DoublePointer tally) noexcept nogil
