"""Captions for a person's own photos, with no training. docs/your_photos.md is the manual."""

from richcap.describe.captioning import caption_photos, caption_systems, turn_dial
from richcap.describe.captions import Captioned, Captions

__all__ = ["Captioned", "Captions", "caption_photos", "caption_systems", "turn_dial"]
