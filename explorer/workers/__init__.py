"""Child processes and their wire format, for the libraries that can hang or crash: libhdf5 and the GPU's."""
