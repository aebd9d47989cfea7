"""View state, the worker that serves it, and the Panel components."""
