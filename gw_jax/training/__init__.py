"""Losses, update steps and the host loop that drives them."""
