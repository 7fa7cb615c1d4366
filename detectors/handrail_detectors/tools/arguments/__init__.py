"""Holding a tool's arguments to JSON Schemas."""
