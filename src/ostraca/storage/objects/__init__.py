"""SSTables and commit logs in an object store."""
