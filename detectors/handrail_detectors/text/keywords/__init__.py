"""Blocking text that holds any of a list of words."""
