"""Checks the options that say what a detector looks for."""

import inspect
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from handrail.errors import PolicyError
from handrail.guards import name_of
from handrail.signatures import signature_of
from handrail_detectors.options import strings_in
from handrail_detectors.text.finders import BUILT_IN, Finder
from handrail_detectors.text.rules import RULES, Kind


@dataclass(frozen=True, slots=True)
class Selection:
    """What to look for, as plain data that pickles."""

    kind: Kind
    rules: frozenset[str]
    regions: tuple[str, ...]
    extra: Mapping[str, re.Pattern[str]]
    fields: Mapping[str, tuple[str, ...]]
    allow: tuple[str, ...]
    finders: tuple[Finder, ...]


def select(
    owner: str,
    kind: Kind,
    *,
    by_default: Collection[str] = (),
    only: Iterable[str] | None = None,
    also: Iterable[str] = (),
    without: Iterable[str] = (),
    regions: Iterable[str] = (),
    extra: Mapping[str, str | re.Pattern[str]] | None = None,
    fields: Mapping[str, Iterable[str]] | None = None,
    allow: Iterable[str] = (),
    finders: Iterable[Finder] = (),
) -> Selection:
    """Check the options of `owner`, or raise a `PolicyError`. `by_default` names opt-in rules that it turns on."""
    patterns, field_names, functions = _patterns(owner, extra), _fields(owner, fields), _finders(owner, finders)
    own = {*patterns, *field_names}
    has_own = bool(own or functions)
    added = _names(owner, kind, 'also', also, own)
    dropped = _names(owner, kind, 'without', without, own)
    if only is None:
        rules = {*by_default, *(rule.name for rule in RULES if rule.kind == kind and rule.default)}
    else:
        rules = _names(owner, kind, 'only', only, own, may_be_empty=has_own or bool(added))
    asked_for = {'only': () if only is None else rules, 'also': added, 'extra': patterns, 'fields': field_names}
    for option, names in asked_for.items():
        if both := dropped.intersection(names):
            raise PolicyError(f'{owner}: {min(both)!r} is in both `{option}` and `without`. Remove it from one.')
    rules = ((rules | added) - dropped) & _rule_names(kind)
    if not rules and not has_own:
        raise PolicyError(f'{owner}: `without` leaves nothing to look for. Keep a rule, or remove the guard.')
    return Selection(
        kind, frozenset(rules), _regions(owner, regions, rules), patterns, field_names, _allow(owner, allow), functions
    )


def _rule_names(kind: Kind) -> set[str]:
    return {rule.name for rule in RULES if rule.kind == kind} | (set(BUILT_IN) if kind == 'personal' else set())


def _names(
    owner: str, kind: Kind, option: str, given: Iterable[str], own: set[str], *, may_be_empty: bool = True
) -> set[str]:
    names = strings_in(given, owner, option, may_be_empty=may_be_empty)
    for name in names:
        if name not in own and name not in _rule_names(kind):
            raise PolicyError(f'{owner}: `{option}` names no rule {name!r}. {rule_advice(name, kind)}')
    return set(names)


def rule_advice(name: str, *kinds: Kind) -> str:
    """Say what may have been meant by a name that no rule of these kinds has."""
    from difflib import get_close_matches

    if other := next((rule for rule in RULES if rule.name == name), None):
        return f'It belongs to {other.kind}_data.'
    known = sorted(each for kind in kinds for each in _rule_names(kind))
    # "names" and "address" are nearer in spelling to other rules than to the ones that they mean.
    nearest = [each for each in BUILT_IN if each in known and name.lower().rstrip('es') in each and len(name) > 3]
    nearest += get_close_matches(name.lower(), known, n=1)
    return f'Did you mean {nearest[0]!r}?' if nearest else '`handrail rules` lists them.'


def _patterns(owner: str, extra: object) -> dict[str, re.Pattern[str]]:
    if not isinstance(extra, Mapping | None):
        raise PolicyError(f'{owner}: `extra` must map a name to a regular expression.')
    return {name: _pattern(owner, name, pattern) for name, pattern in (extra or {}).items()}


def _pattern(owner: str, name: object, pattern: object) -> re.Pattern[str]:
    if not isinstance(name, str) or not name:
        raise PolicyError(f'{owner}: each name in `extra` must be a string, and not empty.')
    text = pattern.pattern if isinstance(pattern, re.Pattern) else pattern
    if not isinstance(text, str) or not text:
        raise PolicyError(f'{owner}: `extra` pattern {name!r} must be a regular expression for text, and not empty.')
    if '\b' in text:
        raise PolicyError(f"{owner}: `extra` pattern {name!r} holds a backspace. Write it as a raw string: r'...'.")
    try:
        return pattern if isinstance(pattern, re.Pattern) else re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise PolicyError(f'{owner}: `extra` pattern {name!r} is not a regular expression: {error}.') from None


def _fields(owner: str, fields: object) -> dict[str, tuple[str, ...]]:
    if not isinstance(fields, Mapping | None) or not all(isinstance(kind, str) and kind for kind in fields or ()):
        raise PolicyError(f"{owner}: `fields` must map a kind to field names, as in {{'member_id': ['member_no']}}.")
    checked = {kind: strings_in(names, owner, f'fields[{kind!r}]') for kind, names in (fields or {}).items()}
    for kind, names in checked.items():
        if not all(map(_has_letters, names)):
            raise PolicyError(f'{owner}: `fields[{kind!r}]` has a name with no letter or digit. Remove it.')
    return checked


def _allow(owner: str, given: Iterable[str]) -> tuple[str, ...]:
    values = strings_in(given, owner, 'allow', may_be_empty=True)
    for index, value in enumerate(values):
        if not _has_letters(value):
            raise PolicyError(f'{owner}: `allow[{index}]` has no letter or digit. List whole values, not patterns.')
        if value.startswith(('*', '@')):
            raise PolicyError(f'{owner}: `allow[{index}]` looks like a pattern or a domain. List each value in full.')
    return values


def _has_letters(text: str) -> bool:
    return any(map(str.isalnum, text))


def _finders(owner: str, given: object) -> tuple[Finder, ...]:
    if not isinstance(given, Iterable) or isinstance(given, str | Mapping):
        raise PolicyError(f'{owner}: `finders` must be a list of functions, even if there is only one.')
    finders = tuple(given)
    for index, finder in enumerate(finders):
        if inspect.isclass(finder):
            raise PolicyError(f'{owner}: `finders[{index}]` is a class. Pass an instance: {finder.__name__}(...).')
        if not callable(finder):
            raise PolicyError(f'{owner}: `finders[{index}]` must be a function, not {type(finder).__name__}.')
        if inspect.isasyncgenfunction(finder) or not _takes_a_text(finder):
            raise PolicyError(f'{owner}: finder {name_of(finder)!r} must take one text, and return a list of Findings.')
    return finders


def _takes_a_text(finder: Finder) -> bool:
    try:
        signature_of(finder).bind('')
    except TypeError:
        return False
    except ValueError:  # Some built-ins publish no signature.
        pass
    return True


def _regions(owner: str, given: Iterable[str], rules: set[str]) -> tuple[str, ...]:
    regions = tuple(code.upper() for code in strings_in(given, owner, 'regions', may_be_empty=True))
    if not regions:
        return ()
    if 'phone' not in rules:
        raise PolicyError(f"{owner}: `regions` adds forms of phone number, so the rules must include 'phone'.")
    from phonenumbers import SUPPORTED_REGIONS

    for code in regions:
        if code not in SUPPORTED_REGIONS:
            raise PolicyError(f"{owner}: `regions` has no country {code!r}. Use codes such as 'GB' or 'DE'.")
    return regions
