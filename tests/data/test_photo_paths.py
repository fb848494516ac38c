import pytest

from richcap.data import DataError, inside, read_captions
from support.photos import fill


def paths(folder, names, photos=()):
    rows = [{"file_name": name, "text": "x"} for name in names]
    fill(folder, {"metadata.json": rows, **dict.fromkeys(photos)})
    return [record.path.relative_to(folder).as_posix() for record in read_captions(folder)]


@pytest.mark.parametrize(
    ("name", "photo"),
    [
        ("café 1.jpg", "cafe\u0301 1.jpg"),
        ("cafe\u0301.jpg", "café.jpg"),
        ("img_1.jpg", "IMG_1.JPG"),
        ("Trip\\day 1\\a\\b.jpg", "trip/day 1/a/b.jpg"),
        ("./a.jpg", "photos/a.jpg"),
        ("a", "a.heic"),
        ("flickr30k-images/a.jpg", "flickr30k_images/a.jpg"),
    ],
)
def test_photos_are_found_under_other_spellings(tmp_path, name, photo):
    assert paths(tmp_path, [name], [photo]) == [photo]


def test_an_exact_name_beats_one_in_another_case(tmp_path):
    names = ["a.jpg", "A.jpg"]
    assert paths(tmp_path, names, [f"x/{name}" for name in names]) == ["x/a.jpg", "x/A.jpg"]


@pytest.mark.parametrize(
    ("names", "photos"),
    [
        (["dogs/1.jpg", "cats/1.jpg"], ["dogs/1.jpg"]),
        (["dogs/2.jpg", "cats/1.jpg"], ["dogs/1.jpg", "dogs/2.jpg"]),
        (["2.jpg", "1.jpg"], ["images/2.jpg", "masks/1.jpg", "masks/2.jpg"]),
    ],
)
def test_a_missing_photo_is_not_replaced_by_a_namesake(tmp_path, names, photos):
    present, missing = paths(tmp_path, names, photos)
    assert present in photos and not (tmp_path / missing).exists()


def test_a_name_that_fits_two_photos_is_an_error(tmp_path):
    with pytest.raises(DataError, match="entry 1: '1.jpg' could be any of cats/1.jpg, dogs/1.jpg"):
        paths(tmp_path, ["1.jpg"], ["cats/1.jpg", "dogs/1.jpg"])


@pytest.mark.parametrize(
    "name",
    ["../s.jpg", "a/../../s.jpg", "..\\s.jpg", "{outside}/s.jpg", "C:\\s.jpg", "../images/s.jpg"]
    + ["link.jpg", "link.txt", "linked/s.jpg"],
)
def test_a_path_cannot_leave_its_folder(tmp_path, name):
    name = name.format(outside=tmp_path)
    folder = fill(tmp_path, {"s.jpg": None, "data/a.jpg": None}) / "data"
    (folder / "link.jpg").symlink_to(tmp_path / "s.jpg")
    (folder / "link.txt").symlink_to(tmp_path / "s.jpg")
    (folder / "linked").symlink_to(tmp_path)
    with pytest.raises(DataError, match="leads outside"):
        paths(folder, [name])
    with pytest.raises(DataError, match="leads outside"):
        inside(folder, name)


def test_an_absolute_path_within_the_folder_is_fine(tmp_path):
    assert paths(tmp_path, [str(tmp_path / "x/a.jpg")], ["x/a.jpg"]) == ["x/a.jpg"]


def test_a_standard_photo_folder_may_be_a_link(tmp_path):
    fill(tmp_path, {"disk/a.jpg": None})
    (tmp_path / "coco").mkdir()
    (tmp_path / "coco/val2014").symlink_to(tmp_path / "disk")
    assert paths(tmp_path / "coco", ["a.jpg"]) == ["val2014/a.jpg"]
