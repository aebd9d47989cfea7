"""What a convention in another package may use. Its entry point gives an object with `applies` and `refine`."""

from explorer.conventions.hints import Hints, Implied, MetadataError, evenly_spaced
from explorer.decode.array import Array

__all__ = ["Array", "Hints", "Implied", "MetadataError", "evenly_spaced"]
