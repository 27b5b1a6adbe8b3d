"""Ranked search with exact paging. `pages` is the entry; docs/architecture.md has the whole path."""
