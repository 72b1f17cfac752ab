"""Reduces a ticket to the words of its writer, the same way in training and prediction."""
