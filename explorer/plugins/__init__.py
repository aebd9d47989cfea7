"""What another package may rely on to add a reader, a convention or a kind of view. See docs/plugins.md."""
