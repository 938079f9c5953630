"""Decides everything about the output. Templates only lay out what they are given."""
