# A kernel declared as `cdef vectorized name(...) noexcept nogil` returns nothing and is compiled
# once for each vector width. The loader picks the widest copy that the processor runs, so a wheel
# is not tied to the machine that built it. Arm needs no copies: NEON is always there.
#
# The copies need GCC and glibc. Clang 14 accepts the attribute, but its kernels then crash or give
# wrong results. With any other compiler there is one copy, at the platform's base width.
#
# A helper declared as `cdef inline inlined name(...)` takes the width of the kernel that calls it.
# GCC would otherwise call one narrow copy from all of them.

cdef extern from *:
    """
    #ifndef SKSUBREC_VECTORIZED
    #if !defined(__x86_64__) || !defined(__GLIBC__) || !defined(__GNUC__) || defined(__clang__)
    #define SKSUBREC_VECTORIZED void
    #elif __GNUC__ >= 12
    #define SKSUBREC_VECTORIZED __attribute__((target_clones("arch=x86-64-v3", "default"))) void
    #else
    #define SKSUBREC_VECTORIZED __attribute__((target_clones("avx2", "default"))) void
    #endif
    #ifdef __GNUC__
    #define SKSUBREC_INLINED __attribute__((always_inline)) void
    #else
    #define SKSUBREC_INLINED void
    #endif
    #endif
    """
    ctypedef void vectorized "SKSUBREC_VECTORIZED"
    ctypedef void inlined "SKSUBREC_INLINED"


cdef inline inlined add_scaled(
    float* out, const float* row, float scale, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] += scale * row[i]
