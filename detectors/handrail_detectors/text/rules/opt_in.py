"""Personal data that is found only when `also=` or `only=` names it.

A check digit lets one number in ten or so pass by chance. So a national ID that is only digits counts after a word
that names it, or when it is grouped as its issuer prints it.
"""

import importlib
import ipaddress
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.rule import Rule, Span


@dataclass(frozen=True, slots=True)
class _Stdnum:
    """Validation by a module of python-stdnum, which is imported on first use."""

    module: str

    def __call__(self, value: str) -> bool:
        return bool(importlib.import_module(f'stdnum.{self.module}').is_valid(re.sub('[ ./-]', '', value)))


def _rule(name: str, shape: str, check: Callable[[str], bool] | None = None, label: str | None = None) -> Rule:
    return Rule(name, 'personal', shape, check=check, label=label, default=False)


def _national_id(name: str, module: str, *, printed: str = '', digits: int = 0, label: str = '') -> Iterator[Rule]:
    """Make the rules for one ID: its `printed` form anywhere, and so many `digits` in any grouping after `label`."""
    if printed:
        yield _rule(name, rf'(?<!\d[.-]){printed}(?![.-]\d)', _Stdnum(module))
    if label:
        yield _rule(name, rf'\d(?:[ .-]?\d){{{digits - 1}}}', _Stdnum(module), f'(?:{label})(?-i:(?![a-z]))')


_OCTET = r'(?:25[0-5]|2[0-4]\d|[01]?\d?\d)'
_IPV4 = rf'{_OCTET}(?:\.{_OCTET}){{3}}'
_HEXTET = '[0-9A-Fa-f]{1,4}'
_PAIR = '[0-9A-Fa-f]{2}'
_VERSION_CUE = lazy_pattern(r'(?i)(?:version\W{0,4}|[=~<>]=|[<>]= |(?:chrome|edg|opr)/|§ ?|section )$')
_SUBSCRIPT = lazy_pattern(r'(?:[\w)\]]\[|[:.], ?)-?$')


def _ipv4_unless_version(match: re.Match[str]) -> Iterator[Span]:
    start, end = match.span('shape')
    if not _VERSION_CUE.search(match.string, max(start - 12, 0), start):
        yield start, end


def _is_ipv6(value: str) -> bool:
    try:
        ipaddress.IPv6Address(value)
    except ValueError:
        return False
    return True


def _ipv6_unless_code(match: re.Match[str]) -> Iterator[Span]:
    """Yield the span of an IPv6 address, unless the match is code.

    `a[1::2]` is a slice, `Face::add` a scoped name and eight hex pairs a serial number, though all parse.
    """
    value, (start, end) = match['shape'], match.span('shape')
    is_slice = re.fullmatch(r'\d*::\d*', value) and _SUBSCRIPT.search(match.string, max(start - 4, 0), start)
    is_name = value.count(':') == 2 and not re.search(r'\d', value)
    is_serial = re.fullmatch(f'{_PAIR}(?::{_PAIR})+', value)
    if is_slice or is_name or is_serial or not value.strip(':'):
        return
    if _is_ipv6(value):
        yield start, end
    elif _is_ipv6(host := value.rpartition(':')[0]):  # What follows is a port.
        yield start, start + len(host)


_NETWORK = (
    Rule('ip_address', 'personal', rf'(?<!\d\.){_IPV4}(?!\.\d)', locate=_ipv4_unless_version, default=False),
    Rule(
        'ip_address',
        'personal',
        rf'(?<![:\d]:)(?:{_HEXTET}|(?<![\w:]))(?::(?:{_IPV4}|{_HEXTET}(?![A-Za-z0-9]))?){{2,}}+(?!(?<=::)\w)',
        exhaustive=True,
        locate=_ipv6_unless_code,
        default=False,
    ),
    # tcpdump and netstat join the port with a dot.
    _rule('ip_address', rf'(?<!\d\.)(?=[1-9]\d)(?P<value>{_IPV4})\.\d{{2,5}}(?!\.\d)'),
    # A longer run of pairs is a fingerprint or a dump.
    _rule('mac_address', rf'(?<!\b{_PAIR}[:-]){_PAIR}(?:(?::{_PAIR}){{5}}|(?:-{_PAIR}){{5}})(?![:-]{_PAIR}\b)'),
    _rule('mac_address', r'(?<!\.)(?=[\d.]{0,13}[A-Fa-f])[0-9A-Fa-f]{4}(?:\.[0-9A-Fa-f]{4}){2}(?!\.\w)'),
)

_NATIONAL_IDS = (
    *_national_id('br_cpf', 'br.cpf', printed=r'\d{3}\.\d{3}\.\d{3}-\d\d', digits=11, label='cpf'),
    *_national_id(
        'ca_sin',
        'ca.sin',
        printed=r'\d{3}-\d{3}-\d{3}',
        digits=9,
        label='sin|nas|social[ _]insurance|assurance sociale',
    ),
    *_national_id('cn_resident_id', 'cn.ric', printed=r'[1-8]\d{5} ?(?:19|20)\d\d[01]\d[0-3]\d ?\d{3}[\dXx]'),
    *_national_id(
        'de_tax_id',
        'de.idnr',
        printed=r'\d\d \d{3} \d{3} \d{3}',
        digits=11,
        label='steuer[ _-]?id|(?:steuer-?)?identifikationsnummer|idnr|tax[ _-]?id',
    ),
    *_national_id('es_dni', 'es.dni', printed=r'\d\d\.?\d{3}\.?\d{3}(?:-[A-Za-z]|[A-Zg-z])'),
    *_national_id('es_nie', 'es.nie', printed=r'[XYZxyz]-?\d{7}-?[A-Za-z]'),
    *_national_id('fr_nir', 'fr.nir', printed=r'[12] ?\d\d ?[01]\d ?(?:\d\d|2[AB]) ?\d{3} ?\d{3} ?\d\d'),
    *_national_id('gb_nhs', 'gb.nhs', digits=10, label='nhs'),
    *_national_id('id_nik', 'id.nik', digits=16, label='nik|ktp|kependudukan'),
    *_national_id(
        'in_aadhaar',
        'in_.aadhaar',
        printed=r'(?<!\d{4} )[2-9]\d{3}[ -]\d{4}[ -]\d{4}(?! \d{4})',
        digits=12,
        label='aadhaa?r|uidai|आधार',
    ),
    *_national_id('in_pan', 'in_.pan', printed=r'[A-Z]{5}\d{4}[A-Z]'),
    *_national_id(
        'it_fiscal_code', 'it.codicefiscale', printed=r'(?i:[A-Z]{6}[\dL-V]{2}[A-T][\dL-V]{2}[A-Z][\dL-V]{3}[A-Z])'
    ),
    *_national_id('jp_my_number', 'jp.in_', digits=12, label='my[ _]?number|マイナンバー|個人番号'),
    *_national_id('mx_curp', 'mx.curp', printed=r'(?i:[A-Z]{4}\d{6}[HM][A-Z]{5}[A-Z\d]\d)'),
    *_national_id('pk_cnic', 'pk.cnic', printed=r'\d{5}-\d{7}-\d', digits=13, label='cnic'),
    *_national_id('pl_pesel', 'pl.pesel', digits=11, label='pesel'),
    *_national_id('ru_inn', 'ru.inn', digits=12, label='inn|ИНН|инн'),
    *_national_id(
        'th_national_id',
        'th.pin',
        printed=r'\d[ -]\d{4}[ -]\d{5}[ -]\d\d[ -]\d',
        digits=13,
        label='national[ _]id|citizen[ _]id|ประชาชน',
    ),
    *_national_id('tr_kimlik', 'tr.tckimlik', digits=11, label=r'kimlik|tckn|t\.?c\.?[ _]?no'),
    *_national_id('us_itin', 'us.itin', printed=r'9\d\d-\d\d-\d{4}', digits=9, label='itin'),
    *_national_id('za_id_number', 'za.idnr', digits=13, label='id[ _]?(?:number|no)|identity[ _]number|sa[ _]id'),
)

RULES = (*_NETWORK, *_NATIONAL_IDS)
