"""What a community's module makes of a variable, in the terms that the rest of the code knows."""

from dataclasses import dataclass, field


@dataclass
class Hints:
    """Variables are given by path."""

    coordinates: dict[int, str] = field(default_factory=dict)
    """The coordinate of each axis that has one."""
    auxiliary: tuple[str, ...] = ()
    """Further coordinates, as if the `coordinates` attribute named them."""
    names: dict[int, str] = field(default_factory=dict)
    """For axes that the file leaves unnamed."""
    plane: tuple[int, int] | None = None
    """The axes up and across."""
    upward: set[int] = field(default_factory=set)
    """The axes with no coordinate whose index grows upwards."""
    along_grid: bool = False
    """Whether components that do not say otherwise run along the grid."""
    series_axis: int | None = None
    """Set where a curve along this axis is the view to open on."""
    scale: str | None = None
    errors: str | None = None
    companions: tuple[str, ...] = ()
    """Other signals to draw with it."""
    palette: str | None = None
    colour_axis: int | None = None
    characters: bool = False
    """Whether the numbers are UTF-16 text."""
