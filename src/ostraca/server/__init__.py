"""gRPC handlers, access control and admission."""
