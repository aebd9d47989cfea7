"""What the parent process may ask about an HDF5 file. Both processes import this, so it does not import h5py."""

from typing import NamedTuple, Protocol

import numpy as np

from explorer.store.definition import Definition
from explorer.store.model import Reader


class OpenRequest(NamedTuple):
    """Every call names its file, so any child can answer it and a restart loses nothing."""

    token: int
    name: str
    path: str | None
    """None if the child must ask the parent for the bytes."""
    size: int
    root: str | None
    swmr: bool
    folder: str = "/"
    """The working directory, which is the last place where libhdf5 looks for a linked file."""


class Space(NamedTuple):
    """What the bytes of a file are used for."""

    dataset_bytes: dict[str, int]
    metadata_bytes: int
    user_block_bytes: int
    has_heap_values: bool
    """Whether some values have variable length. They lie in a heap, whose size libhdf5 does not report."""
    unreadable: tuple[str, ...]
    """The paths of the objects that are too damaged to measure."""


class Declaration(NamedTuple):
    """What the file declares of an object, beyond what reading its values needs."""

    attributes: dict[str, tuple[str, tuple[int, ...] | None]]
    """Each one's type and shape. The shape of a null dataspace is None."""
    type_name: str = ""
    """Set for a committed type, as are `dtype` and `enum`."""
    dtype: np.dtype | None = None
    enum: dict[str, int] | None = None
    named_type: str = ""
    """The path of the committed type that a dataset has."""
    precision: tuple[int, int] | None = None
    """The bits that a number uses, and the first of them, if it does not use all."""
    maximum_shape: tuple[int | None, ...] = ()
    """None stands for unlimited."""


class Hdf5Contract(Reader, Protocol):
    """`Reader`, and the questions that only libhdf5 can answer."""

    def release(self) -> None:
        """Closes the files. They open again when they are next needed."""

    def space(self) -> Space: ...

    def declaration(self, path: str) -> Declaration: ...

    def attribute_bytes(self, path: str, name: str) -> bytes:
        """A text attribute as it is stored, where `attrs` has it decoded."""

    def user_block_bytes(self) -> int: ...

    def definitions(self, paths: list[str]) -> list[Definition | None]:
        """Exactly how each node is stored; None for one whose header cannot be read."""

    def absent_sources(self, path: str) -> list[str]:
        """The reason for each source of a virtual dataset that cannot be found."""
