"""Scores of a model, against labels."""
