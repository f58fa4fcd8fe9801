"""Turning a filter into a plan, and applying it to the stored runs of a row."""
