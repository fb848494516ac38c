import time
from collections import Counter

import pytest
from PIL import Image

from richcap.data import Record, audit, checks, read_captions, usable
from support.photos import fill, jpeg, photo


def splits(folder, names, seed=0, file="metadata.csv"):
    fill(folder, {file: "image,text\n" + "".join(f"{name},a\n{name},b\n" for name in names)})
    return {record.id: record.split for record in read_captions(folder, seed)}


def numbered(count):
    return [f"{n}.jpg" for n in range(count)]


@pytest.mark.parametrize(("count", "held_out"), [(3, 1), (6, 2), (20, 4), (60, 10), (300, 30)])
def test_split_sizes(tmp_path, count, held_out):
    sizes = Counter(splits(tmp_path, numbered(count)).values())
    assert sizes == {"train": count - 2 * held_out, "val": held_out, "test": held_out}


def test_the_split_follows_the_seed_and_not_the_order(tmp_path):
    names = numbered(40)
    assert list(splits(tmp_path, names)) == names
    assert splits(tmp_path, names) == splits(tmp_path, names[::-1])
    assert splits(tmp_path, names) != splits(tmp_path, names, seed=1)


def test_copies_of_a_photo_share_a_split(tmp_path):
    fill(tmp_path, {f"{n}.jpg": jpeg(str(n % 20)) for n in range(40)})
    found = list(splits(tmp_path, numbered(40)).values())
    assert found[:20] == found[20:] and len(set(found)) == 3


def test_val_comes_from_train_and_test_stays_whole(tmp_path):
    fill(tmp_path, {"test.csv": "image,text\nx.jpg,a\ny.jpg,b\n"})
    found = splits(tmp_path, numbered(20), file="train.csv")
    assert Counter(found.values()) == {"train": 16, "val": 4, "test": 2}
    assert found["x.jpg"] == found["y.jpg"] == "test"


def test_the_data_folders_own_name_is_no_split(tmp_path):
    assert set(splits(tmp_path / "dev", numbered(6)).values()) == {"train", "val", "test"}


@pytest.fixture
def messy(tmp_path):
    rows = {
        "fine": "train",
        "twin": "train",
        "missing": "train",
        "cut": "train",
        "leaked": "train",
        "resaved": "train",
        "tuned": "val",
        "held": "test",
        "both": "train",
    }
    lines = "".join(f"{name},{name}.jpg,words,{split}\n" for name, split in rows.items())
    lines += "both,both.jpg,words,test\nmute,mute.jpg,,train\n"
    files = {"metadata.csv": "id,image,text,split\n" + lines, "cut.jpg": jpeg("cut")[:-40]}
    files |= dict.fromkeys(["fine.jpg", "twin.jpg"], jpeg("fine"))
    files |= dict.fromkeys(["held.jpg", "leaked.jpg", "tuned.jpg"], jpeg("held", (160, 120)))
    fill(tmp_path, files | {"both.jpg": None, "mute.jpg": None})
    photo("held", (128, 96)).save(tmp_path / "resaved.jpg", quality=90)
    return read_captions(tmp_path)


def test_audit_finds_each_problem(messy):
    table = audit(messy).set_index("id")
    assert table.problem.to_dict() == {
        "missing": "missing",
        "cut": "unreadable",
        "mute": "no captions",
        "both": "leak",
        "leaked": "leak",
        "tuned": "leak",
        "twin": "duplicate",
        "resaved": "likely leak",
    }
    assert table.detail["leaked"] == "same bytes as held (test)"
    assert table.split["both"] == "test"


def test_usable_drops_what_would_break_or_leak(messy):
    records, problems = usable(messy)
    assert [record.id for record in records] == ["fine", "twin", "held", "both"]
    assert sorted(problems.id) == ["cut", "leaked", "missing", "mute", "resaved", "tuned"]


def test_clean_data_has_an_empty_table(tmp_path):
    fill(tmp_path, {name: jpeg(name, (120, 90)) for name in numbered(30)})
    records = [Record(name, tmp_path / name, ["a"], "train") for name in numbered(30)]
    assert audit(records).empty and audit([]).empty
    assert usable(records)[0] == records


def test_every_copy_of_a_resaved_photo_is_dropped(tmp_path):
    fill(tmp_path, dict.fromkeys(numbered(9), jpeg("a", (120, 90))) | {"a": jpeg("a", (240, 180))})
    held = Record("a", tmp_path / "a", ["a"], "test")
    records = [Record(name, tmp_path / name, ["a"], "train") for name in numbered(9)]
    assert usable([*records, held])[0] == [held]


def test_flat_pictures_are_not_taken_for_copies(tmp_path):
    for level in (0, 1):
        Image.new("L", (200, 200), level).save(tmp_path / f"{level}.png")
    pair = enumerate(["train", "test"])
    assert audit([Record(str(n), tmp_path / f"{n}.png", ["a"], split) for n, split in pair]).empty


def test_usable_decodes_a_file_again_only_when_it_changes(tmp_path, monkeypatch):
    records = [Record("a", fill(tmp_path, {"a.jpg": None}) / "a.jpg", ["a"], "train")]
    later, thumbnail, decoded = time.time() + 10, checks.thumbnail, []
    monkeypatch.setattr(checks.time, "time", lambda: later)
    monkeypatch.setattr(checks, "thumbnail", lambda path: decoded.append(path) or thumbnail(path))
    assert usable(records)[0] == usable(records)[0] == records
    assert len(decoded) == 1
    fill(tmp_path, {"a.jpg": "not a photo"})
    assert usable(records)[0] == []


@pytest.mark.slow
def test_real_photos_raise_no_false_alarm(real_data):
    records = read_captions(real_data / "flickr8k") + read_captions(real_data / "coco")
    # Flickr8k does hold one photo twice.
    assert audit(records).problem.tolist() == ["duplicate"]
