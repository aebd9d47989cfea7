"""Statistics, overviews, frames and search: plain functions that take a `Job`."""
