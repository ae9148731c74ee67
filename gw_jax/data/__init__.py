"""From files to packed arrays. Nothing here starts a JAX backend on import."""
