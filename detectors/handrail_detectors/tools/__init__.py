"""Guards for tool calls: which may run, how often and with what arguments."""
