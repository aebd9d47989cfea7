"""Where the explorer runs: the command line, the standalone server and notebooks."""
