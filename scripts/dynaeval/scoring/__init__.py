"""From items and replies to scores."""
