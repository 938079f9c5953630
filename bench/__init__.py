"""Speed beside the peers. Each module prints one table."""
