"""Guards that have a model read what a value means."""
