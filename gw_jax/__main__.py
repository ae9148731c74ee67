"""`python -m gw_jax` is `gw-jax`."""

from gw_jax.cli.main import main

if __name__ == "__main__":
    main()
