"""Maps: where a variable's cells are on Earth, and how Earth is laid on the screen."""
