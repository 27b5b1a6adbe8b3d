"""The Prometheus metrics. No label names a project, a member or a query."""

from prometheus_client import Counter, Histogram

REQUESTS = Histogram(
    "backscroll_request_seconds",
    "Time to answer a request.",
    ["operation", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10),
)
RESTARTS = Counter("backscroll_traversal_restarts", "Traversals that were told to start again.", ["reason"])
