"""Calls every registered overload with bad input, and judges what happens."""
