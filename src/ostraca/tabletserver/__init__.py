"""The tablets that one process serves: their writes, reads, flushes and compactions."""
