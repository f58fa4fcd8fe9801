"""Measuring the load on tablets, and where in their key ranges it falls."""
