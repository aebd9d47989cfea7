"""Selection → chunk plan → values: codecs, CF rules, devices and the cache."""
