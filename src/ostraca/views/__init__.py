"""Materialized views and secondary indexes, which follow their tables' change streams."""
