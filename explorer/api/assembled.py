"""The handles of arrays that a community's module assembles from what is stored."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

from explorer.api.handle import ComputedHandle, Handle
from explorer.api.nodes import Group
from explorer.api.variable import Variable
from explorer.compute.expression import detached
from explorer.conventions.tables import table_of
from explorer.decode.array import Array


class Assembled(Variable):
    """Its coordinates have no paths in the file, so they are reached through it."""

    def _plain_copy(self) -> Any:
        return Variable(self.store, self.path, self.is_raw)

    def _sibling(self, formula: str, path: str, raw: bool = False) -> Variable:
        if path != self.path:
            return self._derive(formula, Array.sibling, path, raw)
        return (type(self) if self.kind == "group" else Variable)(self.store, path, raw)

    def _handles(self) -> Callable[[Array], Handle | ComputedHandle]:
        return functools.partial(ComputedHandle, detached(self.expression), errors=self.store.errors)


class ArrayGroup(Assembled, Group):
    """A group that is also one array: a sparse matrix, a table, or a detector's blocks.

    A name gives a stored member or else a table's column, and any other index gives values. `in` and `for`
    are the group's.
    """

    def __getitem__(self, key: Any) -> Any:
        is_member = isinstance(key, str) and (key in self or not self._has_column(key))
        return Group.__getitem__(self, key) if is_member else Variable.__getitem__(self, key)

    def __iter__(self) -> Iterator[str]:
        return Group.__iter__(self)

    def to_xarray(self) -> Any:
        """A lazy `xarray.Dataset` of the stored members, with a table's columns or the array under the group's name."""
        import xarray as xr

        members = Group.to_xarray(self)
        columns = self._with_array(lambda array: list(table.columns) if (table := table_of(array)) else None)
        if columns is None:
            found = {f"{self.name}_values" if self.name in members else self.name: _with_categories(self)}
        else:
            found = {name: _with_categories(self._column(name)) for name in columns}
        whole = xr.Dataset({name: each for name, each in found.items() if name not in each.coords})
        # A member of another shape, such as a ragged column, keeps its name and the form in which it is stored.
        shared = whole.variables.keys() & members.variables.keys()
        differing = {name for name in shared if members[name].shape != whole[name].shape}
        return members.drop_vars(shared - differing).merge(whole.drop_vars(differing), compat="override", join="exact")


def _with_categories(variable: Variable) -> Any:
    """The values of a categorical are positions in its attribute `categories`."""
    found, names = Variable.to_xarray(variable), variable._with_array(lambda array: array.info.enum)
    return found.assign_attrs(categories=list(names)) if names else found
