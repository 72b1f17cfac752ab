"""Accuracy in languages without labels: clx beside its peers, from the same files."""
