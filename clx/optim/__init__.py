"""Solvers and linear algebra, apart from the methods that use them."""
