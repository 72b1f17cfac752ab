"""Products of a sparse matrix and a dense one."""
