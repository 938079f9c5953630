"""Converts whole models: what was asked, what can be done, and what it costs."""
