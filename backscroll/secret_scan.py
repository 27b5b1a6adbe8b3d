"""Finds keys, tokens, passwords and card numbers in text. Nothing leaves the process.

Kingfisher knows the keys of several hundred providers. It has no rule for a card number, or for a secret that only
its name gives away, as in `API_KEY=…`, so those two are here.
"""

import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from kingfisher_sdk import Scanner, shannon_entropy
from stdnum import luhn

_LEAST_ENTROPY = 3.5
"""Bits a character. Random keys of 16 characters have more, and most words and placeholders less."""

_RULE_AFFIXES = re.compile(r"^\w+\.(?:secrets/)?|\.\d+$")
# Kingfisher hides the findings that are one part of a credential. Most are ids and host names, but not these.
_SECRET_PARTS = ("secret", "secret-access-key", "security-token", "passphrase")

_NAMED = re.compile(
    r"""(?:key|token|secret|passw(?:or)?d)\\?["']?\s?[:=]\s?\\?["']?([\w+/.~-]{16,512}+=*+)(?![(\[])"""
    r"|bearer ([\w+/.~-]{16,512}+=*+)",
    re.IGNORECASE | re.ASCII,
)
_LETTER_AND_DIGIT = re.compile("[0-9][a-z]+[0-9]|[a-z][0-9]+[a-z]", re.IGNORECASE)
# Unbroken, or in the groups that cards print: 4-4-4-4 and 4-6-5.
_CARD = re.compile(
    r"[2-6](?<![\w.-].)\d{3}(?:\d{10,15}|([ -])\d{4}\1\d{4}\1\d{4}|([ -])\d{6}\2\d{4,5})(?!\w|[.-]\d)", re.ASCII
)
# Visa, Mastercard, American Express, Diners Club, JCB, Discover and UnionPay.
_ISSUED = re.compile(r"(?:4\d|5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[068]\d{12}|(?:4\d|62)\d{17}")

_loading = threading.Lock()


@dataclass(frozen=True)
class Secret:
    kind: str
    text: str = field(repr=False)
    """What to redact, exactly as it stands in the scanned text."""

    @property
    def masked(self) -> str:
        """Enough to recognize it by: the last four digits of a card, or the start of a long key."""
        if self.kind == "card-number":
            return "********" + self.text[-4:]
        return self.text[: 4 if len(self.text) >= 20 else 0] + "********"


def find_secrets(text: str) -> set[Secret]:
    known = set(_provider_secrets(text))
    named = {secret for secret in _named_secrets(text) if not any(secret.text in each.text for each in known)}
    return known | named | set(_card_numbers(text))


@cache
def _scanner() -> Scanner:
    return Scanner()


def _provider_secrets(text: str) -> Iterator[Secret]:
    with _loading:
        scanner = _scanner()
    data = text.encode(errors="replace")
    for finding in scanner.scan(data):
        kind = _RULE_AFFIXES.sub("", finding.rule_id)
        if finding.visible or kind.endswith(_SECRET_PARTS):
            # A password that is a plain word keeps its delimiters, as in `:postgres@`, so the word stays elsewhere.
            margin = finding.secret.isalpha()
            start, end = finding.location["start_offset"], finding.location["end_offset"]
            found = data[max(start - margin, 0) : end + margin].decode(errors="ignore")
            yield Secret(kind, found)


def _named_secrets(text: str) -> Iterator[Secret]:
    for found in _NAMED.finditer(text):
        value = (found[1] or found[2]).rstrip(".")
        if _LETTER_AND_DIGIT.search(value) and shannon_entropy(value.encode()) >= _LEAST_ENTROPY:
            yield Secret("named-secret", value)


def _card_numbers(text: str) -> Iterator[Secret]:
    for found in _CARD.finditer(text):
        digits = re.sub("[ -]", "", found[0])
        if _ISSUED.fullmatch(digits) and luhn.is_valid(digits):
            yield Secret("card-number", found[0])
