"""Puts the service and its front ends together, behind a port."""
