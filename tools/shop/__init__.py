"""A small shop with real tables, for the demo and as an example to copy."""
