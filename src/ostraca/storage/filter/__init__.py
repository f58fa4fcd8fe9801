"""Turning a filter into a plan, and applying it to the stored parts of a row."""
