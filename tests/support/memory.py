"""Measure the memory that a call takes."""

import tracemalloc


def peak_bytes(call):
    """Return `call()` and the most memory that it had allocated at any one time."""
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
