"""Retained sessions: publishing, changing, reading and listing them."""
