"""The support chat's server under its earlier name. It lives in examples/support."""

from examples.support.server import create_app

__all__ = ['create_app']
