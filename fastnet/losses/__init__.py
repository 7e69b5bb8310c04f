"""Error functions: each one's formula, links, valid targets and likelihood."""
