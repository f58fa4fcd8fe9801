"""gRPC over HTTP/2, for servers and clients. It knows nothing of Bigtable.

From the bottom up: `frames`, `headers`, `http2` and `messages` are a state machine without I/O,
which `server` and `client` complete for each side. `transport` joins it to a socket and to TLS,
and `loop` says when. Programs use a `Listener` or a `Channel`.
"""
