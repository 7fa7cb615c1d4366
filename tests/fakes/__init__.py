"""Fake credentials, built at run time so that no file holds one."""

import random

from tests.fakes.formats import FORMATS, SETTINGS, VENDOR_FORMATS
from tests.fakes.templates import fill

__all__ = ['FORMATS', 'SETTINGS', 'VENDOR_FORMATS', 'fake', 'fill', 'variants']


def fake(name, rng=None):
    """A credential for the rule `name`: any variant with `rng`, else always the same one, of the commonest kind."""
    return _build(rng.choice(FORMATS[name]), rng) if rng else variants(name)[0]


def variants(name, rng=None):
    """One credential of each kind that the issuer hands out."""
    rng = rng or random.Random(name)
    return [_build(variant, rng) for variant in FORMATS[name]]


def _build(variant, rng):
    return fill(variant, rng) if isinstance(variant, str) else variant(rng)
