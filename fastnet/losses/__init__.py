"""Error functions, which are also called losses. Start at `definition.py` and `family.py`."""
