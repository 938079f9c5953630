"""Compares a library with an earlier version of itself, and says who breaks."""
