"""Turns a document's text into the index's token fields. Worker processes run this, so it imports little."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from mappings import fields
from mappings.languages import use_languages
from mappings.tokens import FILLER, Tokens, tokenize

SHORTEST_PART = 1_500
"""In tokens. Without padding, the short last part of a long session would score like a short session."""

_ROLES = {role[0]: role for role in fields.GROUP_BY_ROLE}
_GROUPS = {letter: fields.GROUP_BY_ROLE[role] for letter, role in _ROLES.items()}


class Document(NamedTuple):
    number: int
    """The session's, or 0 for a marker."""
    name: int
    """Tells it from the session's other documents, or from the other shards' markers."""
    version: int
    source: dict[str, Any]
    """The fields that are indexed as they are."""
    text: bytes = b""
    """`name NUL content NUL` for each message, in UTF-8."""
    labels: str = ""
    """For each message: its role's first letter, `c` if it calls a tool, `e` if it is an error, and a space."""
    opening: int | None = None
    """Which of the messages is the session's first from a user."""
    title: str | None = None


def as_json(documents: Sequence[Document], languages: Sequence[str]) -> list[str]:
    use_languages(languages)
    return [orjson.dumps(document.source | _text_fields(document)).decode() for document in documents]


def _text_fields(document: Document) -> dict[str, str]:
    texts, labels = document.text.decode().split("\0"), document.labels.split()
    names, contents = texts[:-1:2], texts[1::2]
    found: dict[fields.FieldGroup, Tokens] = {}
    for group in (fields.DIALOGUE, fields.BACKGROUND):
        if chosen := [index for index, label in enumerate(labels) if _GROUPS[label[0]] is group]:
            text = "".join([f"{names[index]}\0{contents[index]}\0" for index in chosen])
            found[group] = tokenize(text, [_markers(labels[index], names[index]) for index in chosen])
    if fields.PART_OF in document.source:
        padding = f" {FILLER}" * (SHORTEST_PART - sum(tokens.words.count(" ") + 1 for tokens in found.values()))
        found = {group: Tokens(one.words + padding, one.stems + padding) for group, one in found.items()}
    if document.opening is not None:
        found[fields.OPENING] = tokenize(f"\0{contents[document.opening]}\0", [""])
    if document.title:
        found[fields.TITLE] = tokenize(f"\0{document.title}\0", [""])
    return {field: text for group, one in found.items() for field, text in zip(group, one, strict=True)}


@lru_cache(1024)
def _markers(label: str, name: str) -> str:
    role, flags = _ROLES[label[0]], label[1:]
    markers = [fields.role_token(role)]
    if name and (role == "tool" or "c" in flags):
        markers.append(fields.tool_token(name))
    if "e" in flags:
        markers.append(fields.ERROR_TOKEN)
    return " ".join(markers)
