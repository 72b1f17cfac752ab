"""Every speed figure, with its peer in the same run: `python -m benchmarks.speed CORPORA`."""
