"""HBase's Thrift 1 API, for happybase and the programs that are built on it."""
