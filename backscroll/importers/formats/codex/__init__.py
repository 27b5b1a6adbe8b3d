"""Codex CLI's rollout logs."""

from backscroll.importers.formats.codex.reader import LABEL, NAME, read, recognises

__all__ = ["LABEL", "NAME", "read", "recognises"]
