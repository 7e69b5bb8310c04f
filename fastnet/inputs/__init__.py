"""Encoders from the caller's `x` to rows of numbers. Each is plain data."""
