"""Rewrites a plan so that it reads less, and describes the result."""
