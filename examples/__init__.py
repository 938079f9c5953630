"""Programs to run by themselves. `make bench` also imports their models."""
