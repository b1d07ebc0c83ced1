"""Experiments: each is one function that returns plain data."""
