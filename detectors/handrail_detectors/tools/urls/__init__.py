"""Keeping URLs to a list of hosts."""

from handrail_detectors.tools.urls.guard import allowed_urls

__all__ = ['allowed_urls']
