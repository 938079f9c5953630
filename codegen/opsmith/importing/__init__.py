"""Turns the operators that a library already has into YAML."""
