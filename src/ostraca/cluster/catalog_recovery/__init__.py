"""Noticing that etcd has lost the catalog, and rebuilding it from the store."""
