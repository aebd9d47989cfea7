"""Explains a file: where its bytes go, where its chunks are, what reads cost, and what another encoding would do."""
