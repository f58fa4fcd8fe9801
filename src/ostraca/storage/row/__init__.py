"""One row across its sources: finding its parts, merging them, and working out a change."""
