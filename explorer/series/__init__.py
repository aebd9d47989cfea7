"""Many files as one: joined in time, merged, or stacked as an ensemble."""
