"""The Python side of the kernels: it checks shapes, lays out memory and runs the threads."""
