"""Running guards on one value: their order, waiting for them, and reporting what they decided."""
