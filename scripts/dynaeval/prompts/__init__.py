"""From items to requests."""
