"""The messages of Google's data API."""
