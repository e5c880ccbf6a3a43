"""The engine: columns, ranking, matching and accumulation."""
