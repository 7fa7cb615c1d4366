"""Reads the signatures of users' functions."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

if sys.version_info >= (3, 14):
    from annotationlib import Format

    def signature_of(function: Callable[..., Any]) -> inspect.Signature:
        """The signature, with its annotations as text if one names what is imported only for type checkers."""
        try:
            return inspect.signature(function)
        except NameError:
            return inspect.signature(function, annotation_format=Format.STRING)

else:
    signature_of = inspect.signature
