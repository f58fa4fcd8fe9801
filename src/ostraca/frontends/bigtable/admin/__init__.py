"""Google's table and instance admin services, with their operations."""
