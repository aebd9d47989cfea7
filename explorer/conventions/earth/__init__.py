"""Where on Earth a variable's cells are."""
