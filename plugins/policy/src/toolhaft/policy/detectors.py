"""Finds personal data in text. Check digits and numbering plans keep order numbers and the like out of it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TypeAlias

import phonenumbers
from phonenumbers import Leniency, PhoneMetadata, PhoneNumberDesc, PhoneNumberMatcher
from stdnum import iban, luhn

Span: TypeAlias = tuple[int, int]

REGIONS = frozenset(phonenumbers.SUPPORTED_REGIONS)

# Each pattern starts only where a run of its characters does, so that the time is linear in the text.
_EMAIL = re.compile(
    r"""(?:(?<![\w.+-])[\w.+-]++(?:['=&][\w.+-]++){0,3}|"[^"@\n]{1,64}")(?:@|%40)"""
    r"(?:[\w-]++\.)+(?:xn--[\w-]+|[^\W\d_]{2,})"
)
_GAP = r"[ \t\u00a0\u2007\u2009\u202f\u2010-\u2015-]"
_DIGIT_GROUPS = re.compile(rf"(?<!\d)\d{{3,}}+(?:(?:{_GAP}{{1,3}}|\.)\d{{3,}}+)*")
_ISSUED = re.compile(
    r"(?:4|6[0-9]|5[06-8])\d{14,17}"  # Visa, Discover, UnionPay, RuPay and Maestro
    r"|4222\d{9}|4\d{18}"  # Visa's shortest and longest
    r"|(?:5[1-5]|2[2-7]|8[12])\d{14}"  # Mastercard, Mir and RuPay
    r"|3[47]\d{13}"  # American Express
    r"|3[0689]\d{12}(?:\d\d)?"  # Diners Club
    r"|35\d{14,17}"  # JCB
)
_IBAN = re.compile(rf"(?<![A-Za-z0-9])(?=([A-Za-z]{{2}} ?[0-9]{{2}}(?:{_GAP}?[A-Za-z0-9]){{11,30}}))")
_DIALLED = re.compile(rf"(?:[+\uff0b]|(?<!\d)(?=[(\d]))(?:(?:{_GAP}|[()./]){{0,3}}\d){{7,}}+")
_DATE_OR_DECIMAL = re.compile(
    r"(?<![\d-])(?:(?:19|20)\d\d[-/][01]\d[-/][0-3]\d|[0-3]\d[./][0-3]\d[./](?:19|20)\d\d)(?![\d-])"
    r"|(?<![\d.])\d++\.\d++(?!\.\d)"
)
_NINE_DIGITS = re.compile(r"(?:\d[^\d;]*){9}")
_PLAIN_NUMBER = re.compile(r"\(?\d+(?:\.\d+)?")
_NORTH_AMERICAN = re.compile(r"(?<![\w.-])(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[ .-]\d{4}(?![.-]?\d)")
_LONGEST_PHONE = 26
_MOST_GROUPS = 7


def emails(text: str) -> Iterator[Span]:
    if "@" in text or "%40" in text:
        yield from (found.span() for found in _EMAIL.finditer(text))


def cards(text: str) -> Iterator[Span]:
    """Numbers with an issuer's prefix and length, and the right check digit, whole or in groups."""
    for run in _DIGIT_GROUPS.finditer(text):
        if len(run[0]) < 13:
            continue
        groups = list(re.finditer(r"\d+", run[0]))
        for index, first in enumerate(groups):
            if re.fullmatch(r"\d\.", text[max(run.start() - 2, 0) : run.start()]) and len(groups) == 1:
                break  # the fraction of a number
            digits = ""
            for last in groups[index : index + (5 if len(first[0]) == 4 else 1)]:
                digits += "".join(str(int(digit)) for digit in last[0][:20])
                if _ISSUED.fullmatch(digits) and luhn.is_valid(digits):
                    yield run.start() + first.start(), run.start() + last.end()


def ibans(text: str) -> Iterator[Span]:
    for found in _IBAN.finditer(text):
        start = found.start()
        # Words may follow with only a space between, so each place where it could end is tried.
        for part in re.finditer(r"[A-Za-z0-9]+", found[1]):
            compact = re.sub(r"[^A-Za-z0-9]", "", found[1][: part.end()])
            if len(compact) >= 15 and iban.is_valid(compact, check_country=False):
                yield start, start + part.end()
                break


def phones(text: str, regions: Sequence[str]) -> Iterator[Span]:
    """Numbers with a country code, and those of `regions` that are valid and are written in a phone number's groups."""
    for run in _DIALLED.finditer(text):
        if _PLAIN_NUMBER.fullmatch(run[0]):
            continue
        # The library reads one character on each side, to tell a number from part of a word or an amount.
        start, has_code = max(run.start() - 1, 0), run[0][0] in "+\uff0b"
        around = text[start : run.end() + 1]
        found = [each.span() for each in _NORTH_AMERICAN.finditer(around)] if {"US", "CA"} & {*regions} else []
        if not has_code:
            around = _DATE_OR_DECIMAL.sub(lambda other: ";" * len(other[0]), around)
        if not (has_code or found or _NINE_DIGITS.search(around)):
            continue
        searches: list[tuple[str | None, int, Span]] = [
            *((None, leniency, (0, len(around))) for leniency in (Leniency.VALID, Leniency.POSSIBLE) if has_code),
            *((region, Leniency.STRICT_GROUPING, span) for region in regions for span in _candidates(around, region)),
        ]
        for region, leniency, (left, right) in searches:
            if found and found[-1][1] - found[-1][0] >= len(run[0]):  # one number is the whole run
                break
            found += [(left + first, left + last) for first, last in _dialled(around[left:right], region, leniency)]
        for first, last in found:
            is_enclosed = around[first] == "(" and around.count("(", first, last) > around.count(")", first, last)
            yield start + first + is_enclosed, start + last


def _candidates(text: str, region: str) -> set[Span]:
    """The stretches between spaces whose digits could be dialled in `region`. The library is far slower to say no."""
    groups = [
        (digits if digits.isascii() else "".join(str(int(each)) for each in digits), word.start(), word.end())
        for word in re.finditer(r"\S+", text)
        for digits in re.findall(r"\d+", word[0])
    ]
    could_be_dialled, found = _plan_of(region).fullmatch, set()
    for index, (_, start, _) in enumerate(groups):
        digits = ""
        for more, _, end in groups[index : index + _MOST_GROUPS]:
            if could_be_dialled(digits := digits + more):
                found.add((start, end))
    return found


@cache
def _plan_of(region: str) -> re.Pattern[str]:
    """Matches the digits of each number that the library finds in `region`, and of some others."""
    code = phonenumbers.country_code_for_region(region)
    sharing = phonenumbers.region_codes_for_country_code(code)
    own, main, *_ = plans = list(filter(None, map(PhoneMetadata.metadata_for_region, (region, *sharing))))
    kinds = [it for plan in plans for it in vars(plan).values() if it is not plan.general_desc]
    patterns = {kind.national_number_pattern for kind in kinds if isinstance(kind, PhoneNumberDesc)}
    # Some regions rewrite what is dialled before they compare it.
    number = r"\d{5,15}" if own.national_prefix_transform_rule else "|".join(filter(None, patterns))
    needs_trunk = all(
        each.national_prefix_formatting_rule and not each.national_prefix_optional_when_formatting
        for each in main.number_format
    )
    trunk = own.national_prefix_for_parsing or ""
    start = f"(?:{code}(?:{trunk})?|{trunk}){'' if needs_trunk else '?'}"
    return re.compile(rf"{start}(?:{number})|(?:{own.international_prefix})[1-9]\d{{6,14}}")


def _dialled(text: str, region: str | None, leniency: int) -> list[Span]:
    """The library misses a number that other digits follow, so it is also shown the start of `text` alone."""
    ends = [
        len(text),
        *reversed([gap.start() for gap in re.finditer(r"\s\d", text[:_LONGEST_PHONE]) if gap.start() > 8]),
    ]
    for end in ends:
        matches = PhoneNumberMatcher(text[:end], region, leniency, max_tries=len(text))
        if found := [(each.start, each.end) for each in matches if not each.raw_string.isdigit()]:
            return found
    return []
