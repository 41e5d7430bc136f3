from sgdtool.kernels.learner cimport Learner
from sgdtool.kernels.types cimport Double, Doubles, DoubleTable, FloatTable, Size, Sizes

cdef enum:
    TERMS = 8  # rows that are added to a sum in one pass over it

cdef class DenseBlock:
    cdef Size width
    cdef Size batch
    cdef FloatTable directions
    cdef FloatTable by_feature
    cdef Doubles penalties
    cdef Doubles damping
    cdef DoubleTable coordinates
    cdef DoubleTable lags
    cdef FloatTable weights
    cdef FloatTable gradients
    cdef Doubles room
    cdef FloatTable along  # the rest is scratch
    cdef Doubles steps
    cdef Sizes waiting_rows  # the first entries of those whose gradients have yet to be added
    cdef FloatTable waiting_slopes
    cdef Size waiting

    cdef void add_scores(self, Learner learner, Size first) noexcept nogil
    cdef void add_waiting(self, Learner learner) noexcept nogil
    cdef void learn(self, Learner learner, Size first, Double weight, Double noise) noexcept nogil
