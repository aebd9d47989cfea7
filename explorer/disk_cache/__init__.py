"""Small results in the user's cache folder, which spare a later process a pass over the same data."""
