# The compiler's own vector types, as wide as the build allows (see setup.py). GCC and Clang have them on x86 and Arm alike.
# Cython takes each for a number and passes its operators through. A cast keeps the bits, and a comparison sets all
# the bits of each element where it holds.

cdef extern from * nogil:
    enum:
        VECTOR_BYTES
        FLOATS "(VECTOR_BYTES / 4)"

    ctypedef unsigned char ByteVector "unsigned char __attribute__((vector_size(VECTOR_BYTES)))"
    ctypedef unsigned short ShortVector "unsigned short __attribute__((vector_size(VECTOR_BYTES)))"
    ctypedef unsigned int IntVector "unsigned int __attribute__((vector_size(VECTOR_BYTES)))"
    ctypedef unsigned long long WordVector "unsigned long long __attribute__((vector_size(VECTOR_BYTES)))"
    ctypedef float FloatVector "float __attribute__((vector_size(VECTOR_BYTES)))"
    ctypedef double DoubleVector "double __attribute__((vector_size(VECTOR_BYTES)))"

    ctypedef unsigned long long Four "__int128"  # the bits of four floats

    FloatVector spread "SPREAD" (float)
    FloatVector joined "JOINED" (Four*)
    FloatVector evens "EVENS" (FloatVector, FloatVector)  # within each four: two elements of one, then two of the other
    FloatVector odds "ODDS" (FloatVector, FloatVector)
