"""The interfaces between those who use tables and those who keep them."""
