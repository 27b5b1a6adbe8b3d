"""Ranked search with exact paging. `listing` is the entry, and docs/architecture.md has the whole path."""
