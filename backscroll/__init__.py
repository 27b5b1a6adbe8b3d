"""The program: command line, API client, importers and the local stack."""
