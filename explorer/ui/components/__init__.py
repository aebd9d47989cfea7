"""What each component does, with no Panel. A bridge runs these as they are, and Panel runs their subclasses."""
