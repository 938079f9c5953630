"""Finds out from torch itself whom a change breaks."""
