"""Google's Bigtable v2 API, for data and for administration."""
