"""Every error that a file or an argument can cause."""


class ExplorerError(Exception):
    """A file or an argument that cannot be used. The message is one line and names the cause."""

    def __str__(self) -> str:
        # KeyError would put the message in quotes.
        return str(self.args[0]) if self.args else ""


class NodeNotFoundError(ExplorerError, KeyError):
    """No group or variable has this path."""


class SelectionError(ExplorerError, IndexError):
    """An index that does not fit the variable."""


class FormulaError(ExplorerError):
    """A mistake in a formula. The message says where it is."""

    column: int | None = None
    """The place of the mistake, counted in characters from 0, if it has one."""


class DamagedDataError(ExplorerError):
    """Values that cannot be recovered. `chunk` is the index of the first one."""

    def __init__(self, message: str, chunk: tuple[int, ...] = ()) -> None:
        super().__init__(message)
        self.chunk = chunk


class FileChangedError(ExplorerError):
    """The file was written to while it was being read."""


class LibraryError(ExplorerError):
    """libhdf5 hung or crashed, and was stopped."""

    def __init__(self, message: str, hung: bool = False) -> None:
        super().__init__(message)
        self.hung = hung


class ClusterError(ExplorerError):
    """The Dask cluster could not do the work. It says nothing of the file."""


class CancelledError(ExplorerError):
    """The job was cancelled before it finished."""


class SeriesWarning(UserWarning):
    """A series has a gap, or leaves a file out, or a GRIB file has lost a message."""


class UndecodedWarning(UserWarning):
    """A column of a table is not decoded, or not fully."""
