"""The REST API, and what every HTTP interface shares. It translates, and holds no rules."""
