"""A node's life in the cluster: its lease, its tablets, and the orders that it carries out."""
