"""Keeps the copies of a table at several sites in step, by reading their change streams."""
