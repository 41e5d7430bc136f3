# The scalar and buffer types that kernels share, and the compiler built-ins that they use.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

ctypedef Py_ssize_t Size
ctypedef uint8_t Byte
ctypedef uint32_t Slot
ctypedef uint64_t Word
ctypedef float Float
ctypedef double Double
ctypedef bint Flag
ctypedef uint8_t* BytePointer
ctypedef float* FloatPointer
ctypedef double* DoublePointer

ctypedef uint8_t[::1] Bytes
ctypedef int32_t[::1] Ints
ctypedef int64_t[::1] Sizes
ctypedef uint32_t[::1] Slots
ctypedef uint64_t[::1] Words
ctypedef float[::1] Floats
ctypedef double[::1] Doubles
ctypedef int64_t[:, ::1] SizeTable
ctypedef uint64_t[:, ::1] WordTable
ctypedef float[:, ::1] FloatTable
ctypedef double[:, ::1] DoubleTable

cdef enum:
    LOOKAHEAD = 128  # entries between asking for a feature's memory and using it

cdef extern from * nogil:
    unsigned int trailing_zeros "(unsigned)__builtin_ctzll" (unsigned long long)
    unsigned int count_ones "__builtin_popcountll" (unsigned long long)
    void prefetch "__builtin_prefetch" (const void *)
    bint unlikely(bint)
    bint likely(bint)
    bint CPU_HAS_AVX2  # these two are defined in setup.py, as the built-in behind them exists only on x86
    bint CPU_HAS_AVX512
