"""Figures and galleries, drawn from tables."""
