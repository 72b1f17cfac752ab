"""Turns text into weighted sparse features, the same way in training and prediction."""
