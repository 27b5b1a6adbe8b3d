"""The two stores: Postgres's tables, connections and migrations, and the OpenSearch client."""
