"""From a variable and a view of it to a picture, with no browser involved."""
