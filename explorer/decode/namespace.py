"""Where a computed array finds its companions, as a stored one finds them in its file."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar, cast

from explorer.decode.provider import Provider
from explorer.errors import NodeNotFoundError
from explorer.store.model import Attributes, NodeInfo, text_attribute

T = TypeVar("T")


class Namespace:
    """One group of variables that name each other in CF's attributes.

    `attrs` are its global attributes, whose `history` gains the `formula`. `period` is the `Array` of a time coordinate
    that has been reduced away, for an export to tell what the values stand for.
    """

    def __init__(self, variables: Iterable[Provider], attrs: Attributes, formula: str = "", period: Any = None) -> None:
        self.variables = {each.info.path: each for each in variables}
        self.attrs, self.formula, self.period = attrs, formula, period
        self.takes_hints = False
        """Whether its variables are still in a community's terms, and not yet in CF's."""
        self._remembered: dict[Hashable, Any] = {}

    def chunks(self, path: str) -> Provider:
        if path not in self.variables:
            raise NodeNotFoundError(f"a computed variable has no companion {path}")
        return self.variables[path]

    def node(self, path: str) -> NodeInfo:
        if path not in self.variables and any(each.startswith(f"{path}/") for each in self.variables):
            return NodeInfo(path=path, kind="group")
        if path != "/":
            return self.chunks(path).info
        lines = (self.formula and f"h5nc: {self.formula}", text_attribute(self.attrs, "history"))
        history = "\n".join(filter(None, lines))
        return NodeInfo(path=path, kind="group", attrs=self.attrs | ({"history": history} if history else {}))

    def remember(self, key: Hashable, make: Callable[[], T]) -> T:
        """Keeps something small that was worked out from these variables."""
        if key not in self._remembered:
            self._remembered.setdefault(key, make())
        return cast(T, self._remembered[key])
