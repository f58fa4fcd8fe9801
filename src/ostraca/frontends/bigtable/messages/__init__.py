"""Google's v2 data messages, to and from the model."""
