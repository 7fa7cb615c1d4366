"""What an adapter imports from the core."""
