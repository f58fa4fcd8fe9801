"""What is built on tables: files, backups, Dask jobs, pytest fixtures and the webtable."""
