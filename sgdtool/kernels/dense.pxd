from sgdtool.kernels.learner cimport Learner
from sgdtool.kernels.types cimport Double, Doubles, DoubleTable, Floats, FloatTable, Size

cdef class DenseBlock:
    cdef Size width
    cdef Size batch
    cdef FloatTable directions
    cdef Doubles penalties
    cdef Doubles damping
    cdef DoubleTable coordinates
    cdef DoubleTable lags
    cdef FloatTable weights
    cdef FloatTable gradients
    cdef Doubles room
    cdef DoubleTable along
    cdef Doubles steps

    cdef void add_scores(self, Learner learner, Size first) noexcept nogil
    cdef void learn(self, Learner learner, Size first, Double weight, Double noise) noexcept nogil
