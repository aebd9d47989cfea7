"""Keeps a session's panes at the coordinates that they share. `views.linking` has the rules."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence

from explorer.ui.pane import Pane
from explorer.views.layout import USUAL_LINKS
from explorer.views.linking import Shared
from explorer.views.picture import Picture
from explorer.views.routes import places_of_line
from explorer.views.view import Labels


class PaneLinks:
    """The pane that the user moves sets the shared coordinates once it is drawn, and the others then follow."""

    def __init__(self) -> None:
        self.linked = USUAL_LINKS
        self.shared = Shared()

    @property
    def positions(self) -> Labels:
        return tuple(self.shared.positions.items())

    def reset(self, linked: frozenset[str], positions: Labels) -> None:
        self.linked, self.shared = linked, Shared(dict(positions)).only(linked)

    def set_linked(self, linked: frozenset[str], leader: Pane) -> None:
        """A link that is turned on brings the others to the leader."""
        self.shared = self.shared.only(linked).led_by(leader.response.offer.only(linked - self.linked))
        self.linked = linked

    def lead(self, pane: Pane) -> None:
        self.shared = self.shared.led_by(pane.response.moved.only(self.linked))

    def cut_along_line(self, panes: Sequence[Pane], leader: Pane) -> None:
        """The line that the user has just drawn on a map becomes the route of each section."""
        drawn, line = leader.response.frame and leader.response.frame.drawn, leader.view.line
        if not ("cursor" in self.linked and line and isinstance(drawn, Picture) and drawn.projection):
            return
        for pane in panes:
            if (frame := pane.response.frame) and frame.request.can.cut_columns and frame.request.scene.takes_route:
                pane.change({"route": places_of_line(line, drawn.projection)})

    def update(self, panes: Sequence[Pane], active: Pane) -> None:
        offers = [pane.response.offer for pane in panes]
        if len(panes) == 1:
            self.shared, active.shared = Shared().filled_from(offers).only(self.linked - {"colours"}), Shared()
            return
        self._tell(panes, active)
        # Waiting for all lets the first pane decide what nobody has set, whichever is drawn first.
        if not any(pane.is_drawing for pane in panes):
            self.shared = self.shared.concerning(offers).filled_from(offers).only(self.linked - {"colours"})
            self._tell(panes, active)

    def _tell(self, panes: Sequence[Pane], active: Pane) -> None:
        ordered = sorted(panes, key=lambda pane: pane is not active)
        for pane, shared in with_lent_colours(ordered, lambda pane: pane.response.offer, self.shared, self.linked):
            pane.follow(shared)


def positions_for_link(shared: Shared, offers: Iterable[Shared]) -> Labels:
    """The shared positions, unless a link can do without them because the first pane to have each is at it."""
    usual, positions = Shared().filled_from(offers).positions, tuple(shared.positions.items())
    return () if all(usual.get(key, text) == text for key, text in positions) else positions


def with_lent_colours(
    panes: Sequence[Pane], offer_of: Callable[[Pane], Shared], shared: Shared, linked: frozenset[str]
) -> Iterator[tuple[Pane, Shared]]:
    """Each pane and what it is to follow. Colours come from the first pane that has values in the same units."""
    lent = Shared()
    for pane in panes:
        yield pane, dataclasses.replace(shared, colours=lent.colours)
        lent = lent.filled_from([offer_of(pane).only(linked & {"colours"})])
