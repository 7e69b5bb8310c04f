"""Write arrays in the IDX format of MNIST's files."""

import struct


def idx_bytes(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()
