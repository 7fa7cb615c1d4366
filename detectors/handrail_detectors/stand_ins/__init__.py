"""Reversible stand-ins for personal data."""
