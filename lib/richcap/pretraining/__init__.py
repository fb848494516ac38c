"""BLIP-2's phase 1: train a Q-Former to connect a frozen image encoder and language model."""
