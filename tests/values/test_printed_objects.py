"""An object with a `repr` of its own keeps its type, whatever quotes and escapes its new text needs."""

import html
from dataclasses import dataclass

import pytest

from handrail import Policy
from handrail_detectors import Pseudonymize, personal_data

NAMES = ['Jane Doe', "Siobhan O'Leary", 'Jane "JD" O\'Doe', 'Jane\nDoe', 'CORP\\nancy Doe', 'Jane\xa0Doe']
PRINTS = [repr, ascii, str.upper, '{:<60}|'.format, lambda name: repr(repr(name))]


def booking(show, name, note=''):
    @dataclass(repr=False)
    class Booking:
        owner: str
        note: str

        def __repr__(self):
            return f'Booking for {show(self.owner)}, {self.note!r}'

    return Booking(name, note)


@pytest.mark.parametrize('name', NAMES)
@pytest.mark.parametrize('show', [*PRINTS, html.escape, lambda name: name[:30]])
def test_restoring_keeps_the_type(show, name):
    policy = Policy(Pseudonymize(fields={'owner': ['owner']}))
    masked = booking(show, policy.mask_sync({'owner': name}, conversation_id='c')['owner'])
    assert masked.owner.startswith('standin-')
    [restored] = policy.restore_sync([masked], conversation_id='c')
    assert (type(restored), restored.owner) == (type(masked), name)


@pytest.mark.parametrize('name', NAMES)
@pytest.mark.parametrize('show', PRINTS)
def test_redacting_keeps_the_type(show, name):
    value = booking(show, name, "it's jo@example.com")
    redacted = personal_data(fields={'owner': ['owner']})(value).replacement
    assert type(redacted) is type(value)
    assert vars(redacted) == {'owner': '[redacted:owner]', 'note': "it's [redacted:email]"}


def test_a_print_that_takes_an_objects_place_lacks_what_its_fields_lost():
    @dataclass
    class Pet:
        chip: str

        def __str__(self):
            return f'{self.chip!r}, ask jo@example.com'

    redacted = personal_data(fields={'chip': ['chip']})(Pet('rex\n77')).replacement
    assert redacted == "'[redacted:chip]', ask [redacted:email]"
