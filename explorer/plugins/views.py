"""What a kind of view in another package may use. Its entry point gives a `Kind`."""

from explorer.views.capabilities import Capabilities
from explorer.views.curves import Curve, chart
from explorer.views.kinds import Kind
from explorer.views.picture import Picture, Text
from explorer.views.request import Request, damage_notes
from explorer.views.rulers import ruler_of, span_of_curve
from explorer.views.scene import Scene

__all__ = [
    "Capabilities",
    "Curve",
    "Kind",
    "Picture",
    "Request",
    "Scene",
    "Text",
    "chart",
    "damage_notes",
    "ruler_of",
    "span_of_curve",
]
