"""Evaluate vision-language models on how the world changes."""
