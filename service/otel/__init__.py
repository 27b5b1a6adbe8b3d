"""Takes in conversations from OpenTelemetry.

`otlp` decodes a request, `conventions` reads each record as a `Span`, `assembly` decides which conversation a call
belongs to, and `transcripts` which of its messages are new. Those do no I/O, and the importer uses them too.
`ingest` runs them against Postgres.
"""
