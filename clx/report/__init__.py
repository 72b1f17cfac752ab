"""HTML pages about a run. Each is one file, with no script and nothing to fetch."""
