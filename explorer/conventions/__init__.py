"""What a variable means: its coordinates, bounds, flags, units, place, height and cell areas."""
