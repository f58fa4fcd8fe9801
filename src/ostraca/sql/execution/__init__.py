"""Runs a plan in steps of bounded work. Nothing here waits: pages are handed in."""
