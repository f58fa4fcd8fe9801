"""The journals from which change streams are read."""
