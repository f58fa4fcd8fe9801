"""Decides where tablets go, from plain state. No I/O."""
