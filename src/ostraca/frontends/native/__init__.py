"""`ostraca.v1`: the API of our own client, and of a cluster's nodes among themselves."""
