"""Keeps a session's panes at the coordinates that they share. `views.linking` has the rules."""

import dataclasses
from collections.abc import Sequence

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

    def positions_for(self, panes: Sequence[Pane]) -> Labels:
        """The shared positions, unless a link can do without them because the first pane to have each is at it."""
        usual = Shared().filled_from(pane.response.offer for pane in panes).positions
        is_implied = all(usual.get(key, text) == text for key, text in self.positions)
        return () if is_implied else self.positions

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
        """Colours come from the active pane, or else from the first that has values in the same units."""
        lent = Shared()
        for pane in sorted(panes, key=lambda pane: pane is not active):
            pane.follow(dataclasses.replace(self.shared, colours=lent.colours))
            lent = lent.filled_from([pane.response.offer.only(self.linked & {"colours"})])
