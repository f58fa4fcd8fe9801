"""What is done for every call, in any protocol: access control, admission and statistics."""
