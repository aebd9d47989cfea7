"""HDF5 and netCDF-4, read with h5py in a child process."""
