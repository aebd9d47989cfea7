"""The objects that `explorer.open` returns: thin handles that always reflect the file as it is now."""
