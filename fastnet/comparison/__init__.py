"""A fair trial of error functions on one data set."""
