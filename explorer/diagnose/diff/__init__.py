"""Compares two files. `files.diff` is the way in."""
