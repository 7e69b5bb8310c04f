"""The command line's exit statuses, other than 0 for success."""

FAILED = 1
MISTAKE = 2  # The user's command or data was wrong.
INTERRUPTED = 130  # Shells use this status for Ctrl-C.
