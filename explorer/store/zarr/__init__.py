"""Zarr 2 and 3. zarr-python interprets the metadata, and is imported only once a store has been recognised."""
