"""What any concurrent program needs: time, futures, tasks and the GIL. It knows no tables."""
