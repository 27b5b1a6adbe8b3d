"""Search by meaning: passages, their vectors, the nearest sessions, and their fusion with the ranking by words."""
