"""Copying tables between Ostraca, Cloud Bigtable and HBase."""
