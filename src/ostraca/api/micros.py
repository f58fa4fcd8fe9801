"""Timestamps whose unit is not in doubt. It stands alone since mypyc cannot subclass `int`."""


class Micros(int):
    """Microseconds since 1970, taken as they are even if they look like a date in another unit."""
