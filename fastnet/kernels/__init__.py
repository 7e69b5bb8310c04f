"""Compiled arithmetic. Nothing here knows of files, labels or options.

Start at `step`, which is backpropagation. `plan` defines the words that the other modules use, and
`language` the vectors and pointers that they are written in.
"""
