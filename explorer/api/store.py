"""`open`, and the store that it returns."""

import contextlib
import glob
import os
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, Self

from explorer.api import columns, formulas
from explorer.api.assembled import ArrayGroup, Assembled
from explorer.api.nodes import Group, Node
from explorer.api.variable import Variable
from explorer.conventions.assembled import array_of, assembly_of
from explorer.decode import devices
from explorer.decode.array import Errors
from explorer.decode.cluster import on_scheduler
from explorer.decode.cpu import CPU
from explorer.decode.device import Device
from explorer.errors import ExplorerError, NodeNotFoundError, SeriesWarning
from explorer.store.file import File, Snapshot
from explorer.store.finding import is_folder_or_glob, source_for
from explorer.store.model import join
from explorer.store.source import LocalSource
from explorer.store.urls import is_url


class Store(Group):
    """An open file, which is also its root group. `open` makes one, and `with` closes it.

    It holds no lock, and after the file has changed it gives the new contents. It pickles, and so do its groups and
    variables: the copy opens the file itself, and does not use the `scheduler`.

    Attributes:
        errors: "raise" or "mask", as given to `open`.
        device: What decodes and reduces. Its `notice` says why, if the GPU has been given up.
        file: The file. `file.snapshot()` is its current version, which `training.model_summary` takes.
    """

    def __init__(self, file: File, errors: Errors = "raise", device: Device = CPU) -> None:
        super().__init__(self, "/")
        if errors not in ("raise", "mask"):
            raise ExplorerError(f"errors must be 'raise' or 'mask', not {errors!r}")
        self.file, self.errors, self.device = file, errors, device
        file.snapshot()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"device": devices.portable_name(self.device)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, device=devices.BY_NAME[state["device"]])
        # An error here would hang a `Pool`, so it is left for the first read.
        with contextlib.suppress(ExplorerError):
            self.file.snapshot()
        self.file = self.file.twin()  # The copies in one process share that snapshot, but each closes alone.

    @property
    def name(self) -> str:
        """The file's path, or its URL without credentials."""
        return self.file.name

    @property
    def format(self) -> str:
        """The file's format, in words."""
        return self.file.consistently(lambda snapshot: snapshot.remember("format", snapshot.reader.format))

    @property
    def notes(self) -> list[str]:
        """The gaps in a series, and the files that it leaves out."""
        return list(self.file.snapshot().notes)

    def node(self, path: str) -> Node:
        def class_of(snapshot: Snapshot) -> type[Node]:
            info = snapshot.find(path)
            if assembly_of(snapshot, info):
                return ArrayGroup if info.kind == "group" else Assembled
            return {"group": Group, "variable": Variable, "link": BrokenLink}.get(info.kind, Node)

        return self.file.consistently(class_of)(self, path)

    def compute(self, formula: str) -> Variable:
        """The lazy variable that a [formula](computing.md#formulas) stands for. A path that exists is that variable.

        Args:
            formula: Variables by name, operators, NumPy's functions, and the methods that give lazy variables.

        Raises:
            FormulaError: It has a mistake, or is over a limit.

        Example:
            >>> store.compute("hypot(u10, v10).sel(lat=45)").shape
            (37, 360)
        """
        if not isinstance(formula, str) or formulas.is_formula(self.file.snapshot(), formula):
            return formulas.evaluate(formula, self, self.open_beside)
        path = join("/", formula)
        return (Variable if array_of(self.file.snapshot(), path).is_stored else Assembled)(self, path)

    def open_beside(self, name: str) -> "Store":
        # A formula names another file from the folder of this one.
        if is_url(name):
            raise ExplorerError("a formula can name files, but not URLs")
        folder = os.path.dirname(self.file.source.path or "")
        path = os.path.join(folder, name)
        if "\0" not in path and is_folder_or_glob(path):
            from explorer.series.file import series_file

            pattern = path if os.path.isdir(path) else os.path.join(glob.escape(folder), name)
            series = series_file(pattern, self.file.confinement, lenient=self.errors == "mask")
            return Store(series, self.errors, self.device)
        return Store(File(LocalSource(path), self.file.confinement), self.errors, self.device)

    def to_pandas(self, paths: str | Sequence[str] = "/", key: Any = ...) -> Any:
        """Reads 1-D variables of one length as a `DataFrame`. Enums and flags become categoricals.

        Args:
            paths: A list of variables, a group that is a [table](communities.md#tables), or any other group, which
                stands for its 1-D variables.
            key: The rows to read, as in indexing. By default, all.

        Example:
            >>> store.to_pandas(["lat"], np.s_[:2])["lat"].tolist()
            [90.0, 89.0]
        """
        return columns.to_frame(self._columns(paths, key))

    def to_arrow(self, paths: str | Sequence[str] = "/", key: Any = ...) -> Any:
        """Reads 1-D variables of one length as a `pyarrow.Table`. It needs `pyarrow`.

        Args:
            paths: A list of variables, a group that is a [table](communities.md#tables), or any other group, which
                stands for its 1-D variables.
            key: The rows to read, as in indexing. By default, all.

        Example:
            >>> store.to_arrow(["lat"]).num_rows
            181
        """
        return columns.to_table(self._columns(paths, key))

    def _columns(self, paths: str | Sequence[str], key: Any) -> list[columns.Column]:
        return self.file.consistently(
            lambda snapshot: columns.read_many(snapshot, paths, key, self.errors, self.device)
        )

    def close(self) -> None:
        """Frees what the store holds. Its variables cannot be read afterwards."""
        self.file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<explorer.Store {self.name}{' (closed)' if self.file.closed else ''}>"


class BrokenLink(Node):
    """A name that leads nowhere. It can be listed and asked for its `link` and `problem`."""

    def __getitem__(self, key: Any) -> Any:
        raise NodeNotFoundError(f"{self.store.name}: {self.path} cannot be opened: {self.problem}")


def open(
    source: Any,
    *,
    device: str = "auto",
    errors: Errors = "raise",
    storage_options: dict[str, Any] | None = None,
    scheduler: Any = None,
) -> Store:
    """Opens an HDF5 or netCDF file, one of [another format](formats.md), or a series of them, for reading.

    Of one file it reads no values. Of a series it reads each file's coordinates, and reports gaps in `notes` and as
    `SeriesWarning`.

    Args:
        source: A path, a URL, bytes or a binary file object. A folder, a glob or a list opens as one series: its
            files are joined along time, their variables merged, and the members of an ensemble stacked.
        device: What decodes and reduces: "cpu", "gpu", or "auto" for whichever is quicker for each request.
        errors: With "raise", a damaged chunk raises `DamagedDataError`, and a series refuses a file that does not
            fit. With "mask", damaged cells read as missing, and such a file is left out.
        storage_options: fsspec's options for a URL, such as credentials or headers.
        scheduler: The address, `Client` or cluster of Dask that computes statistics and reductions.

    Returns:
        A `Store`.

    Example:
        >>> with explorer.open("climate.nc") as weather:
        ...     weather["t2m"].shape
        (37, 181, 360)
    """
    chosen = on_scheduler(scheduler, devices.resolve(device))
    if isinstance(source, list | tuple) or is_folder_or_glob(source):
        from explorer.series.file import series_file

        file: File = series_file(source, lenient=errors == "mask", storage_options=storage_options)
    else:
        file = File(source_for(source, storage_options))
    store = Store(file, errors, chosen)
    for note in store.notes:
        warnings.warn(note, SeriesWarning, stacklevel=2)
    return store


@contextlib.contextmanager
def as_store(source: Any, **options: Any) -> Iterator[Store]:
    """Accepts an open store, which stays open, or anything that `open` takes. None keeps an option's default."""
    if isinstance(source, Store):
        yield source
        return
    with open(source, **{name: value for name, value in options.items() if value is not None}) as store:
        yield store
