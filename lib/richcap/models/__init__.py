"""Captioners, encoders, the feature cache and decoding."""
