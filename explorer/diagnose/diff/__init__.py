"""Compares two files. `files.diff` is the entry point."""
