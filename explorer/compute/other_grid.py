"""A variable on the grid that another file describes."""

from dataclasses import replace
from typing import cast

from explorer.compute.labels import Companion, Labels
from explorer.conventions.grid_files import borrow_grid, variables_of
from explorer.conventions.hints import Hints
from explorer.conventions.meaning import Meaning
from explorer.conventions.references import named
from explorer.conventions.roles import earth_role
from explorer.decode.array import Array
from explorer.errors import ExplorerError
from explorer.store.file import Snapshot


def with_grid(array: Array, of_grid_file: Array) -> Array:
    """`of_grid_file` is any variable of that file."""
    hints, labels = Hints(), Labels.of(array)
    snapshot = of_grid_file.snapshot
    if not borrow_grid(array, _describing(snapshot), hints):
        raise ExplorerError(f"{snapshot.name} has no mesh, and no longitudes and latitudes, that fit {array.label}")
    added = {each.name: Companion(cast(Array, each.values), tuple(each.further), each.attrs) for each in hints.implied}
    if labels.name in added:
        raise ExplorerError(f"the grid in {snapshot.name} has a variable {labels.name} too; rename this one first")
    replaced = [each.array.info.name for each in Meaning.of(array).coords.every if earth_role(each.array.info)]
    labels = labels.without_companions(replaced).with_attrs(mesh=None, location=None, grid_mapping=None)
    files = (*labels.files, *snapshot.local_files())
    labels = replace(labels, companions={**labels.companions, **added}, files=files)
    return labels.with_attrs(**hints.attrs[array.path]).describe(array, labels.dims)


def _describing(snapshot: Snapshot) -> list[Array]:
    """The file's variables, after the meshes and coordinates that its convention gives them."""
    variables = variables_of(snapshot)
    meanings = [Meaning.of(each) for each in {each.dims: each for each in variables}.values()]
    meshes = [mesh for meaning in meanings for mesh in named(meaning.array, "mesh")]
    coordinates = [each.array for meaning in meanings for each in meaning.coords.every]
    return [*meshes, *coordinates, *(meaning.array for meaning in meanings), *variables]
