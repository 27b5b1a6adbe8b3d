"""Claude Code's session logs."""

from backscroll.importers.formats.claude_code.reader import LABEL, NAME, read, recognises

__all__ = ["LABEL", "NAME", "read", "recognises"]
