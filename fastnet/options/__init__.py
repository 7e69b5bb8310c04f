"""Each option, declared once, and the defaults that fill in the rest."""
