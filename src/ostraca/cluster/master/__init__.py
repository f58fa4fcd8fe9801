"""The master's jobs: recovering tablets, balancing them, checkpoints and deleting files."""
