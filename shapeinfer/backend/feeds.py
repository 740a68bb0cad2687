from shapeinfer.graph.feeds import checked_feeds  # noqa: F401
