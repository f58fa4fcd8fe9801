"""The commit log: its records, and its segments in a local folder."""
