"""Finds faults in files, and gives advice on them. `files.check_files` is the entry point."""
