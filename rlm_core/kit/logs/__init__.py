"""The event model: logs and other records as events, each with its lines, time and level."""
