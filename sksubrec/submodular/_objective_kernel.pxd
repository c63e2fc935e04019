cdef class SetFunction:
    cdef double gain(self, Py_ssize_t item) noexcept nogil
    cdef double gain_bound(self, Py_ssize_t item) noexcept nogil
    cdef void add(self, Py_ssize_t item) noexcept nogil
