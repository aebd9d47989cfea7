"""Compiled shortcuts for the hottest loops. Each gives exactly what the NumPy code that it replaces gives."""
