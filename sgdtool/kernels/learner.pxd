from sgdtool.kernels.losses cimport Judge
from sgdtool.kernels.types cimport Double, Doubles, DoubleTable, Flag, Float, Floats, Size, Sizes, Slots

cpdef Double mass_at(Double rows, Double start, Flag plain_mean) noexcept nogil

cdef class Learner:
    cdef Judge judge
    cdef Double eta0
    cdef Double penalty
    cdef Double l1
    cdef Floats penalties
    cdef Double power
    cdef Double bias_rate
    cdef Double bias_penalty
    cdef Double bias_l1
    cdef Double average_start
    cdef Flag plain_mean
    cdef Double seen
    cdef Flag wide
    cdef Size usual_length
    cdef Doubles bias
    cdef Doubles bias_lag

    cdef Sizes picks
    cdef Float factor
    cdef Doubles targets
    cdef Floats row_weights
    cdef Sizes starts
    cdef Slots slots
    cdef Floats values
    cdef DoubleTable tally

    cdef void look_ahead(self, Size place, char* table, Size stride) noexcept nogil
    cdef Double assess(self, Size row) noexcept nogil
    cdef Double decayed_step(self) noexcept nogil
    cdef void move_biases(self, Size first, Size end, Double step, Double weight) noexcept nogil
    cdef Double mass(self, Double rows) noexcept nogil
