"""Documents and translation pairs from users' files."""
