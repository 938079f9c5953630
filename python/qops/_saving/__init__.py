"""Saves converted models and loads them: in one file, or through transformers."""
