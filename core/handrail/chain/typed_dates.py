"""Respells a restored birth date for a parameter or field that wants a date.

The model sees only a stand-in, so it cannot turn `April 12, 1986` into what the type takes.
"""

import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Final, NamedTuple, TypeAlias

from handrail.chain.date_readings import readings_of
from handrail.chain.validation import Validator, validated
from handrail.errors import GuardrailError

BIRTH_DATE: Final = 'date_of_birth'
"""The kind of value, and a field name under which the detectors find one."""
_OF_A_BIRTH_DATE: Final = re.compile(r'date\W*_?of\W*_?birth', re.IGNORECASE)
_ISO_DATE: Final = re.compile(r'\d{4}-\d\d-\d\d')
_NUMBER: Final = re.compile(r'\d+(?:\.\d*)?')
"""What Pydantic would read as a Unix timestamp."""
_BEFORE_TIME: Final = re.compile(r'(?=[T ]\d\d:\d\d)')

DateProbe: TypeAlias = Callable[[Any], Awaitable[Mapping[str, bool]]]
"""Given JSON data, each string in it that stands where a date is wanted and is none, and whether a time is wanted."""


class UnclearDate(LookupError):
    """A field wants a date, and its value has no one reading. The message is for the model, and quotes nothing."""


class _Restored(NamedTuple):
    """A string that held a stand-in."""

    field: str
    shown: str
    real: str

    @property
    def is_birth_date(self) -> bool:
        return _OF_A_BIRTH_DATE.search(self.shown) is not None


async def with_iso_dates(shown: Any, real: Any, probe: DateProbe) -> tuple[Any, list[str]]:
    """`real`, the restored form of the JSON data `shown`, with ISO dates where a date is wanted, and those dates.

    Raises `UnclearDate`.
    """
    doubtful: dict[str, _Restored] = {}

    def numbered(each: _Restored) -> str:
        if not (_NUMBER.fullmatch(each.real) or (each.is_birth_date and not _ISO_DATE.match(each.real))):
            return each.real
        # One stand-in may be in a date field and a string field, and an error's path is not always that of the data.
        doubtful[token := f'{each.shown} {len(doubtful)}'] = each
        return token

    trial = _mapped(shown, real, numbered)
    if not (doubtful and doubtful.keys() & (wanted := await probe(trial)).keys()):
        return real, []
    dates = {token: _as_iso(each, wanted[token]) for token, each in doubtful.items() if token in wanted}
    spelled = {token: each.real for token, each in doubtful.items()} | dates
    return _mapped(shown, trial, lambda each: spelled.get(each.real, each.real)), list(dates.values())


async def refused_as_dates(validate: Validator, data: Any) -> dict[str, bool]:
    """The `DateProbe` of a Pydantic validator."""
    from pydantic import ValidationError

    try:
        await validated(validate, data)
    except ValidationError as error:
        problems = [each for each in error.errors() if each['type'].startswith('date') and type(each['input']) is str]
        return {each['input']: each['type'].startswith('datetime') for each in problems}
    except GuardrailError:
        raise
    except Exception:  # The application's own validator, which gets the spelling as it is.
        pass
    return {}


def _as_iso(each: _Restored, needs_time: bool) -> str:
    day, *time = _BEFORE_TIME.split(each.real, maxsplit=1)
    if each.is_birth_date and len(readings := readings_of(day)) == 1:
        return readings.pop().isoformat() + (''.join(time) or ('T00:00:00' if needs_time else ''))
    raise UnclearDate(
        f'{each.field!r} takes a date, and its value is not a whole date or can be read in more than one way. '
        f'Ask the user for the {"date of birth" if each.is_birth_date else "date"} as YYYY-MM-DD'
    )


def _mapped(shown: Any, real: Any, change: Callable[[_Restored], str], field: str = 'value') -> Any:
    """A copy of `real` with each string that differs from its place in `shown` changed."""
    if isinstance(real, str) and isinstance(shown, str):
        return real if real == shown else change(_Restored(field, shown, real))
    if isinstance(real, list) and isinstance(shown, list) and len(real) == len(shown):
        return [_mapped(old, new, change, field) for old, new in zip(shown, real, strict=True)]
    if isinstance(real, dict) and isinstance(shown, dict) and len(real) == len(shown):  # A key may be restored too.
        pairs = zip(shown.items(), real.items(), strict=True)
        return {key: _mapped(old, new, change, name) for (name, old), (key, new) in pairs}
    return real
