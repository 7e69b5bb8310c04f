"""Encoders from the caller's `y` to what the kernels read, and from outputs back again."""
