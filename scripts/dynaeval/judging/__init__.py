"""Grading written answers with a second model."""
