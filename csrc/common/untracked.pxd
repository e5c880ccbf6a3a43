cdef extern from "Python.h":
    void PyObject_GC_UnTrack(void* container)


cdef inline object untracked(container):
    """Spares the garbage collector a container that is in no cycle. Its last reference frees it."""
    PyObject_GC_UnTrack(<void*>container)
    return container
