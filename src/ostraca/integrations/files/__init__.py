"""Import and export of files: CSV, JSON, Parquet, Avro, Excel and Hadoop's SequenceFiles."""
