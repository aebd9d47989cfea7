"""The formats that another library decodes: GRIB, HDF4 and OPeNDAP."""
