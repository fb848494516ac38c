"""Captions that say more: MLE, SMILE and their hybrid, and event captions with CIAN."""
