# The compiler's own vector types, as wide as the build allows (see setup.py). GCC and Clang have them on x86 and Arm alike.
# Cython takes each for a number and passes its operators through. A cast keeps the bits, and a comparison sets all
# the bits of each element where it holds.

cdef extern from * nogil:
    enum:
        VECTOR_BYTES

    ctypedef unsigned char ByteVector "unsigned char __attribute__((vector_size(VECTOR_BYTES)))"
    ctypedef unsigned short ShortVector "unsigned short __attribute__((vector_size(VECTOR_BYTES)))"
    ctypedef unsigned int IntVector "unsigned int __attribute__((vector_size(VECTOR_BYTES)))"
    ctypedef unsigned long long WordVector "unsigned long long __attribute__((vector_size(VECTOR_BYTES)))"
    ctypedef float FloatVector "float __attribute__((vector_size(VECTOR_BYTES)))"
    ctypedef double DoubleVector "double __attribute__((vector_size(VECTOR_BYTES)))"

    # Eight floats in every build, so that sums round alike in all.
    ctypedef float Octet "OCTET"
    ctypedef unsigned long long Half "__int128"
    Octet octet "OCTET_OF" (float, float, float, float, float, float, float, float)
    Octet joined "JOINED" (Half, Half)
    Octet shuffled "SHUFFLED" (Octet, Octet, int, int, int, int, int, int, int, int)  # 8 is the second's first
    float element "ELEMENT" (Octet, int)
