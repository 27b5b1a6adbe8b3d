"""The web page: static files that are a client of the REST API, and the Markdown renderer that they call."""
