"""Three plug-ins for h5nc-explorer. Each is a module of its own, so that using one does not load the others."""
