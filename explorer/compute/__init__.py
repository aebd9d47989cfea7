"""Statistics, bins, reductions and computed arrays: plain functions that take a `Job`."""
