"""The data that a caller gives, checked and parsed once, and the ways of splitting its rows."""
