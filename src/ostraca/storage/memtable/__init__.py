"""A tablet's writes since its last flush."""
