from sgdtool.kernels.dense cimport DenseBlock
from sgdtool.kernels.learner cimport Learner
from sgdtool.kernels.types cimport Double, Doubles, Float, Floats, Size

# Where each field starts in the scratch for eight of a row's features.
cdef enum:
    X = 0
    STEP = 8  # η·x / eta0
    SHRINK = 16  # the share of its weight that the feature owes to the L2 penalty
    OLD_MASS = 24
    CUT = 32  # what it owes to the L1 penalty
    SQUARES = 40  # these four are its state; with several outputs, only the first two are used
    LAST = 48
    WEIGHT = 56
    LAG = 64
    GROUP = 72

# The loop is compiled once for each of these.
cdef enum:
    NO_PENALTY
    USUAL_PENALTY  # L2 alone, alike for every feature, under the default average
    ANY_PENALTY

cdef class AdaptiveLearner(Learner):
    cdef Floats table  # for each feature: G, the time of its last row, w for each lane, and the lag for each lane
    cdef Size lanes  # the outputs, padded to whole vectors
    cdef Floats sides  # under L1, for each feature and lane: the time at which it was last at 0, with its sign since
    cdef Double noise
    cdef Float now  # the time of this row
    cdef Float rate  # eta0·λ
    cdef Float mass_start
    cdef Doubles bias_squares
    cdef DenseBlock dense
    cdef Floats pushes  # scratch, by lane
    cdef Floats groups  # scratch, for one row
