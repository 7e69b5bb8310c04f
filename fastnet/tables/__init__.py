"""Tables of mixed columns, and their encoding as numbers."""
