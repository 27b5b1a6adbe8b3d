"""The local stack: a private Postgres and OpenSearch, and the processes of `backscroll up`."""
