"""Helpers for the whole package: types, checks, size limits, safe writing, and CPU details."""
