"""A user's jobs: audit, evaluate, train, predict, map and export."""
