import pickle

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from richcap.data import (
    DataError,
    UnreadableImage,
    find_instances,
    images,
    list_images,
    load_image,
    read_instances,
)
from support.photos import fill, jpeg, photo

PHOTO = photo("original")
GREY = PHOTO.convert("L")
pillow_heif.register_heif_opener()


def gap(image, expected):
    assert image.mode == "RGB" and image.size == expected.size
    return np.abs(np.asarray(image, int) - np.asarray(expected.convert("RGB"))).mean()


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_an_ordinary_photo_keeps_its_exact_pixels(tmp_path, name):
    PHOTO.save(tmp_path / name)
    with Image.open(tmp_path / name) as plain:
        assert gap(load_image(tmp_path / name), plain) == 0


@pytest.mark.parametrize(
    ("name", "image", "expected"),
    [
        ("cmyk.JPG", PHOTO.convert("CMYK"), PHOTO),
        ("grey é.jpeg", GREY, GREY),
        ("palette.gif", PHOTO.quantize(), PHOTO.quantize()),
        ("a.webp", PHOTO, PHOTO),
        ("a.HEIC", PHOTO, PHOTO),
        ("lab.tif", PHOTO.convert("LAB"), PHOTO),
        ("16.png", Image.fromarray(np.asarray(GREY, np.uint16) * 257), GREY),
        ("16.tif", Image.fromarray(np.asarray(GREY, np.uint16) * 257), GREY),
        ("float.tif", Image.fromarray(np.asarray(GREY, np.float32) / 255), GREY),
    ],
)
def test_kinds_of_photo(tmp_path, name, image, expected):
    image.save(tmp_path / name, quality=95) if "tif" not in name else image.save(tmp_path / name)
    assert gap(load_image(tmp_path / name), expected) < 4


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.heic", "a.tif"])
def test_a_sideways_photo_is_turned_upright_once(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    PHOTO.rotate(90, expand=True).save(tmp_path / name, exif=exif.tobytes())
    assert gap(load_image(tmp_path / name), PHOTO) < 8


@pytest.mark.parametrize(
    ("mode", "options"), [("RGBA", {}), ("LA", {}), ("P", {"transparency": 0})]
)
def test_transparency_becomes_white(tmp_path, mode, options):
    Image.new(mode, (4, 4)).save(tmp_path / "a.png", **options)
    assert load_image(tmp_path / "a.png").getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "none of JPEG"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "none of JPEG"),
        (jpeg("a")[:-40], "truncated"),
    ],
    ids=["empty", "postscript", "cut"],
)
def test_a_damaged_photo_is_named(tmp_path, content, cause):
    with pytest.raises(UnreadableImage, match=f"a.jpg: .*{cause}") as caught:
        load_image(fill(tmp_path, {"a.jpg": content}) / "a.jpg")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize("side", [12_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    content = bytearray(jpeg("a"))
    start = content.index(b"\xff\xc0") + 5
    content[start : start + 4] = side.to_bytes(2) * 2
    with pytest.raises(UnreadableImage, match="limit of 120 megapixels"):
        load_image(fill(tmp_path, {"a.jpg": bytes(content)}) / "a.jpg")


def test_too_many_bytes_are_refused(tmp_path):
    with (tmp_path / "a.jpg").open("wb") as file:
        file.truncate(images.MAX_IMAGE_BYTES + 1)
    with pytest.raises(UnreadableImage, match="limit of 200 MB"):
        load_image(tmp_path / "a.jpg")


def test_list_images(tmp_path):
    photos = ["A.JPG", "b/é 1.heic"]
    fill(tmp_path, dict.fromkeys([*photos, "._A.JPG", ".cache/a.jpg", "notes.txt"], ""))
    assert list_images(tmp_path) == [tmp_path / name for name in photos]
    with pytest.raises(DataError, match="does not exist"):
        list_images(tmp_path / "nowhere")


def instance(folder, segmentation):
    content = {
        "images": [{"id": n, "height": 4, "width": 6} for n in (1, 2)],
        "annotations": [
            {"image_id": n, "category_id": 18, "segmentation": segmentation} for n in (1, 2)
        ],
        "categories": [{"id": 18, "name": "dog"}],
    }
    (file,) = find_instances(fill(folder, {"annotations/instances_val2014.json": content}))
    found = read_instances(file, ["1", "3"])
    assert list(found) == ["1"] and found["1"][0].label == "dog"
    return found["1"][0]


@pytest.mark.parametrize(
    "segmentation",
    [
        [[0, 0, 2, 0, 2, 4, 0, 4], [5, 1, 5, 2]],
        {"size": [4, 6], "counts": [0, 8, 16]},
        {"size": [4, 6], "counts": "08`0"},
    ],
    ids=["polygon", "runs", "compressed"],
)
def test_masks(tmp_path, segmentation):
    assert instance(tmp_path, segmentation).mask().tolist() == [[True] * 2 + [False] * 4] * 4


@pytest.mark.parametrize(
    "segmentation", [[[0, 0, 1e9, 0, 2, 4]], {"size": [4, 6], "counts": [0, 999]}]
)
def test_a_damaged_mask_is_an_error(tmp_path, segmentation):
    with pytest.raises(DataError, match="mask of a 'dog' is damaged"):
        instance(tmp_path, segmentation).mask()
