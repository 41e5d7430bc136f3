from sgdtool.kernels.types cimport Byte, BytePointer, Double, Float, Size, Word

cdef extern from *:
    ctypedef Py_ssize_t AlignedSize "Py_ssize_t __attribute__((aligned(64)))"

ctypedef volatile Size* UnmergedSizes  # the compiler will not first assemble these in a vector, which is slower

cdef enum:
    STRETCH = 4096  # bytes of text, so that all that follows from them stays in the nearest cache
    MOST = 512  # colons, after which a stretch is cut short
    ROOM = MOST + 192  # for one more block of 64, and for loops that run on to a round number
    LAST = 1  # a mark: no plain pair follows after one space
    UNTIDY = 2  # a mark: the value is 0, or the pair that follows has no larger index

# For each of `count` colons, in order. What borders a pair that is marked LAST has not been checked.
cdef struct PlainPairs:
    Size[ROOM] colons
    Size[ROOM] starts  # -1 if no plain pair is there
    Size[ROOM] ends
    Word[ROOM] indices
    Float[ROOM] values
    Byte[ROOM] marks
    Double[ROOM] digits  # the value is these over the divisor; both may be unset unless a byte above space follows
    Double[ROOM] divisors
    Word[ROOM] heads  # these five are scratch
    Word[ROOM] tails
    Word[ROOM] units
    Word[ROOM] spaced
    Byte[STRETCH >> 3] colon_bits
    AlignedSize count  # which keeps every vector above within one cache line

ctypedef PlainPairs* Pairs

cdef void read_plain(Pairs pairs, BytePointer text, Size at, Size size) noexcept nogil
