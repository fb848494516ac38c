"""Checking a query against candidate images, one at a time, until the doubt is gone."""

from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from PIL import Image, ImageFilter, ImageOps

from richcap.cian.alignment import Landmarks, agreement, find_landmarks
from richcap.data import load_image

RIVALS = 5  # images checked at least, since shots of one burst can all pass for the query
CLEAR = 0.7  # the agreement that ends the doubt, once they are
SURE = 0.99  # the agreement at which no other image is checked


class Check:
    """One query, and its agreement with each image tried so far."""

    def __init__(
        self, path: Path, landmarks_of: Callable[[str], Landmarks], hidden: Collection[str] = ()
    ) -> None:
        self.photo, self.landmarks_of = load_image(path), landmarks_of
        self.hidden = hidden
        self.photo.thumbnail((1024, 1024))
        self.views = find_landmarks(self.photo), find_landmarks(ImageOps.mirror(self.photo))
        self.agreements: dict[str, float] = {}

    @property
    def doubtful(self) -> bool:
        enough = SURE if len(self.agreements) < RIVALS else CLEAR
        return max(self.agreements.values(), default=0) < enough

    def try_images(self, images: Iterable[str]) -> None:
        for image in images:
            if self.doubtful and image not in self.agreements and image not in self.hidden:
                original = self.landmarks_of(image)
                self.agreements[image] = max(agreement(view, original) for view in self.views)

    def cleaned(self) -> list[Image.Image]:
        """The photo without its fine detail, whole and then only its middle.

        An encoder can be blinded by noise or a frame, so that the source is on no shortlist.
        """
        smooth = self.photo.filter(ImageFilter.GaussianBlur(max(self.photo.size) / 150))
        middle = ImageOps.crop(smooth, (smooth.width // 6, smooth.height // 6))
        return [ImageOps.autocontrast(view, 1, preserve_tone=True) for view in (smooth, middle)]
