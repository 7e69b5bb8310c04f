"""Encoders, which turn the rows that a user gives into the numbers that a net reads."""
