"""A data folder: its lock and layout, collecting its files, and checking and repairing it."""
