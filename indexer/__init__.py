"""Follows the log into OpenSearch, and rebuilds and verifies the index."""
