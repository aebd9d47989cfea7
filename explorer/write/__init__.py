"""Copies a file with another encoding (`copying`), or a part of it as netCDF (`subset`)."""
