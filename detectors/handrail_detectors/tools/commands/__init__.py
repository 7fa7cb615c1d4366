"""`allowed_commands`: text is parsed, split into tokens, grouped into commands, and compared with the entries."""
