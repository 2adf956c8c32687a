"""Comparative studies: a grid of runs, stored as they finish, and compared."""
