"""Exit statuses other than success."""

FAILED, MISTAKE, INTERRUPTED = 1, 2, 130
