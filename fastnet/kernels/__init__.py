"""Compiled arithmetic. Nothing here knows of files, labels or options."""
