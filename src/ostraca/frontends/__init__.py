"""The protocols that a server speaks. Each turns messages into requests to a backend, and back."""
