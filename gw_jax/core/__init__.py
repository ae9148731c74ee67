"""The game: views, beliefs, the experts' equations and the rollout. It does no I/O."""
