"""What a folder and a node of a cluster share: tables and snapshots, kept in a catalog."""
