"""The `gw-jax` command: arguments and printing only."""
