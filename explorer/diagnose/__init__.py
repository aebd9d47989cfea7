"""What is in a file, in words, and what is wrong with it: descriptions, search, `check`, `diff` and `explain`."""
