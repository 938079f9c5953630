"""The functions that the dispatcher calls, which stand between it and a kernel."""
