"""Every setting, the presets and their checks. Nothing here imports JAX."""
