"""How Earth is laid on the screen: projections, coastlines and the graticule."""
