"""Scores a relevance collection through the API. See docs/evaluation.md."""
