"""The trained model, `scores = φ(text)·T + b` for each language. Nothing here imports torch."""
