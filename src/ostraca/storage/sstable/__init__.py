"""SSTables: their format, writing and reading them, and the cache of their blocks."""
