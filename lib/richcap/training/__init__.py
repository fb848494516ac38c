"""Packing, and the one training loop."""
