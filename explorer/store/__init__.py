"""What is in a file: nodes, attributes, dimensions, encoding and the chunk index."""
