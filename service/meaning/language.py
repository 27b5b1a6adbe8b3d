"""Keeps text in other languages from a model that knows only English, to which all such text looks alike."""

import re

import regex

from service.settings import Settings

_ENGLISH_MODELS = re.compile(
    r"(?<![a-z])(all-minilm|all-mpnet|multi-qa|nomic-embed-text(?!-v2)|mxbai-embed|e5-(small|base|large)-v2|en\b)", re.I
)
_OTHER_SCRIPT = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)
_LATIN_WORD = regex.compile(r"\p{Latin}+")
# Frequent words that tell English from the other languages in Latin script. None is common in both.
_ENGLISH = """
the of and to that it for you with this was are not have be i we they what how why when does did can from but my about
"""
_OTHER = """
der das und ist nicht ein eine einen ich wir sie von zu auf für wie warum wurde den dem bei nach beim sich auch oder
le les des du une est et pas je nous vous pour dans avec sur que qui ne au ce comment pourquoi de la en un
el los las una por para con del es se lo como cuando pero muy não uma um da il di che della sono nel gli
het een van niet ik voor zijn wat hoe och att det inte jag på og ikke nie jest się na jak bir ve bu için yang dan tidak
"""
_ENGLISH_WORDS, _OTHER_WORDS = frozenset(_ENGLISH.split()), frozenset(_OTHER.split())


def is_english_only(settings: Settings) -> bool:
    if settings.embedding_english_only is None:
        return _ENGLISH_MODELS.search(settings.embedding_model) is not None
    return settings.embedding_english_only


def is_known(settings: Settings, text: str) -> bool:
    return not is_english_only(settings) or may_be_english(text)


def may_be_english(text: str) -> bool:
    """Names and jargon belong to no language, so only clear signs of another one count against a text."""
    words = _LATIN_WORD.findall(text)
    if len(_OTHER_SCRIPT.findall(text)) > 2 * len(words):
        return False
    english = sum(word.lower() in _ENGLISH_WORDS for word in words)
    # A capital makes it a name: Los Angeles, Le Café.
    other = sum(word in _OTHER_WORDS or (word.islower() and not word.isascii()) for word in words)
    return other <= english + 1
