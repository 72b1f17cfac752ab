"""Checks that catch bad data before a model is trained or scored on it."""
