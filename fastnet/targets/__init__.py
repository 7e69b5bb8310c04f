"""Encoders that turn the user's targets into what the kernels read, and outputs back again."""
