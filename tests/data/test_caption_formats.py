import csv
import io
import json
from collections import Counter

import pytest

from richcap.data import DataError, read_captions, read_results
from support.photos import fill

ROWS = [
    ["image_id", "file_name", "text", "split"],
    ["007", "a.jpg", "A café in São Paulo; late, dark", "train"],
    ["007", "a.jpg", "NA", "train"],
    ["7e90", "b c.jpg", 'A sign says "stop"', "val"],
    ["12", "d.jpg", "None", "test"],
]
CLEAN = [
    ("007", "a.jpg", ["A café in São Paulo; late, dark", "NA"], "train"),
    ("7e90", "b c.jpg", ['A sign says "stop"'], "val"),
    ("12", "d.jpg", ["None"], "test"),
]
TRAIN, VAL, TEST = (
    "train2014/COCO_train2014_000000000009.jpg",
    "val2014/COCO_val2014_000000000042.jpg",
    "val2014/COCO_val2014_000000000073.jpg",
)
COCO = [("9", TRAIN, ["a", "b"], "train"), ("42", VAL, ["c"], "val"), ("73", TEST, ["d"], "test")]


def read(folder, name=""):
    return [
        (record.id, record.path.relative_to(folder).as_posix(), record.captions, record.split)
        for record in read_captions(folder / name)
    ]


def saved(rows=ROWS, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue().encode(encoding)


def coco_file(*images):
    return {
        "images": [{"id": int(i), "file_name": name.split("/")[1]} for i, name, _, _ in images],
        "annotations": [{"image_id": int(i), "caption": c} for i, _, cs, _ in images for c in cs],
    }


SAVED_AS = {
    "clean": saved(),
    "bom": saved(encoding="utf-8-sig"),
    "crlf": saved(lineterminator="\r\n"),
    "cr": saved(lineterminator="\r"),
    "utf-16 tabs": saved(encoding="utf-16", delimiter="\t", lineterminator="\r\n"),
    "cp1252 semicolons": saved(encoding="cp1252", delimiter=";"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "header case": saved([["Image ID", "File Name", "TEXT", "Split"], *ROWS[1:]]),
    "blank rows": saved([[], ROWS[0], ["", "", "", ""], *ROWS[1:], []]),
    "title": saved([["Captions, by image"], [], *ROWS]),
    "index column": saved([[n or "", *row] for n, row in enumerate(ROWS)]),
    "decomposed": saved().replace("é".encode(), "e\u0301".encode()),
    "no-break space": saved().replace(b"A sign", "A\xa0sign".encode()),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, way):
    assert read(fill(tmp_path, {"metadata.csv": SAVED_AS[way]})) == CLEAN


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_json_lines(tmp_path, encoding):
    lines = [json.dumps(dict(zip(ROWS[0], row, strict=True)), ensure_ascii=False) for row in ROWS]
    content = "\r\n\r\n".join(lines[1:]).encode(encoding)
    assert read(fill(tmp_path, {"metadata.jsonl": content})) == CLEAN


@pytest.mark.parametrize(
    "content",
    [
        "image,caption_1,caption_2,caption_3\na.jpg,one,it's two,\n",
        "id,image,caption\n1,a.jpg,one\n2,a.jpg,it's two\n",
        'image,captions\na.jpg,"[\'one\', ""it\'s two""]"\n',
        'image,captions\na.jpg,"[\'one\'\n ""it\'s two""]"\n',
        "image_name| comment_number| comment\na.jpg| 0| one\na.jpg| 1   it's two\n",
        "Title\na.jpg#0\tone\n\na.jpg#1\tit's two\n",
        '{"a.jpg": ["one", "it\'s two"]}',
    ],
    ids=["columns", "row ids", "list", "array", "flickr30k", "token", "mapping"],
)
def test_ways_to_give_several_captions(tmp_path, content):
    fill(tmp_path, {"captions.txt": content, "Images/a.jpg": None})
    assert read(tmp_path) == [("a.jpg", "Images/a.jpg", ["one", "it's two"], "train")]


@pytest.mark.parametrize("photos", ["", "images/"])
def test_karpathy_uses_cocoid_and_trains_on_restval(tmp_path, photos):
    images = [
        {
            "imgid": row,
            "cocoid": int(cocoid),
            "filepath": name.split("/")[0],
            "filename": name.split("/")[1],
            "split": split.replace("train", "restval"),
            "sentences": [{"raw": caption} for caption in captions],
        }
        for row, (cocoid, name, captions, split) in enumerate(COCO)
    ]
    files = {"dataset_coco.json": {"images": images}, "annotations/captions_val2014.json": {}}
    fill(tmp_path, files | {photos + name: None for name in (TRAIN, VAL, TEST)})
    assert read(tmp_path) == [(i, photos + name, *rest) for i, name, *rest in COCO]


def test_blip_files(tmp_path):
    train = [{"image": TRAIN, "caption": caption, "image_id": "coco_9"} for caption in "ab"]
    files = {
        "annotations/coco_karpathy_train.json": train,
        "annotations/coco_karpathy_val.json": [{"image": VAL, "caption": ["c"]}],
        "annotations/coco_karpathy_test.json": [{"image": TEST, "caption": ["d"]}],
    }
    assert read(fill(tmp_path, files)) == COCO
    assert read(tmp_path, "annotations/coco_karpathy_test.json") == COCO[2:]


def test_coco_layout(tmp_path):
    files = {
        "annotations/captions_train2014.json": coco_file(COCO[0]),
        "annotations/captions_val2014.json": coco_file(COCO[1]),
        "annotations/instances_val2014.json": {},
    }
    assert read(fill(tmp_path, files | {TRAIN: None, VAL: None})) == COCO[:2]
    assert read(tmp_path, "annotations/captions_train2014.json") == COCO[:1]


def test_references_with_ids_alone(tmp_path):
    rows = [{"image_id": 73, "caption": "d "}, {"image_id": "coco_5", "caption": "e"}]
    fill(tmp_path, {"test_gt.json": {"annotations": rows}, TEST: None})
    assert read(tmp_path) == [COCO[2], ("5", "5", ["e"], "test")]


def test_flickr8k_leaves_out_unlisted_images_and_says_so(tmp_path, caplog):
    lines = ['c.jpg#0\t" Stop " , it says "', "a.jpg#0\tx", "b.jpg#0\ty", "d.jpg.1#0\tz"]
    files = {"Flickr8k_text/Flickr8k.token.txt": "\n".join(lines)}
    for name, split in [("a.jpg", "train"), ("b.jpg", "dev"), ("c.jpg", "test")]:
        files[f"Flickr8k_text/Flickr_8k.{split}Images.txt"] = f"{name}\r\n"
        files[f"Flicker8k_Dataset/{name}"] = None
    assert read(fill(tmp_path, files)) == [
        ("c.jpg", "Flicker8k_Dataset/c.jpg", ['" Stop " , it says "'], "test"),
        ("a.jpg", "Flicker8k_Dataset/a.jpg", ["x"], "train"),
        ("b.jpg", "Flicker8k_Dataset/b.jpg", ["y"], "val"),
    ]
    assert "d.jpg.1" in caplog.text


def test_a_folder_per_split_may_reuse_file_names(tmp_path):
    for split in ("train", "validation", "test"):
        fill(tmp_path / split, {"metadata.csv": f"file_name,text\n1.jpg,{split}", "1.jpg": None})
    assert read(tmp_path) == [
        (f"{name}/1.jpg", f"{name}/1.jpg", [name], name.removesuffix("idation"))
        for name in ("train", "validation", "test")
    ]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.jpg": None}, "has no caption file.*a.jpg"),
        ({"a.csv": "", "b.csv": ""}, "several caption files: a.csv, b.csv"),
        ({"a.csv": "image,text\n"}, "holds no captions"),
        ({"a.csv": "image,text\na.jpg,x\n,y"}, "line 3: the row names no image"),
        ({"a.csv": "image,text,split\na,x,train\nb,y,"}, "line 3: no split"),
        ({"a.csv": "image,text,split\na,x,tarin"}, "line 2: unknown split 'tarin'"),
        ({"a.csv": "image_id,file,text\n1,a.jpg,x\n1,b.jpg,y"}, "line 3: the id 1 .* two images"),
        ({"a.jsonl": '{"image": "a", "text": "x"}\n\n{"image": "b", "text": 5}'}, "line 3: .*text"),
        ({"captions.txt": "a.jpg#0\tx\nrest of it"}, "line 2: expected a file name"),
        ({"captions.txt": "a.jpg#0\tx\tchecked"}, "line 1: there is another column"),
        (
            {"a.json": {"images": [{"id": 1}], "annotations": [{"image_id": 2, "caption": "x"}]}},
            "annotation 1: the id 2 is not among",
        ),
    ],
)
def test_bad_captions_name_the_cause(tmp_path, files, message):
    with pytest.raises(DataError, match=message):
        read_captions(fill(tmp_path, files))


@pytest.mark.parametrize(
    "image_id", [42, 42.0, "42", "coco_42", "000000000042", "COCO_val2014_000000000042.jpg"]
)
def test_every_spelling_of_a_coco_id_agrees(tmp_path, image_id):
    fill(tmp_path, {"captions.json": [{"id": 0, "image_id": image_id, "caption": ""}]})
    assert read_results(tmp_path) == {"42": ""}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("r.csv", "Image ID;Caption\n007;NA\n7e90;\n"),
        ("r.json", {"007": "NA", "7e90": [""]}),
        ("r.json", [{"image_id": "007", "caption": "NA"}, {"image_id": "7e90", "caption": ""}]),
        ("r.txt", '{"image": "007", "text": "NA"}\n{"image": "7e90", "text": ""}'),
    ],
)
def test_results_keep_text_as_text(tmp_path, name, content):
    assert read_results(fill(tmp_path, {name: content}) / name) == {"007": "NA", "7e90": ""}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([{"image_id": i, "caption": "x"} for i in (1, 2, "coco_1", "2")], "entry 3: .*ids: 1, 2"),
        ('{"7": "x", "7": "y"}', "duplicate keys: 7"),
        ([{"image_id": 1, "caption": None}], "entry 1: expected an image_id and a caption"),
        ([{"image_id": True, "caption": "x"}], "entry 1: an image id must be"),
        ({"1": ["x", "y"]}, "key '1': expected one caption"),
        ([], "holds no captions"),
    ],
)
def test_bad_results_name_the_cause(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        read_results(fill(tmp_path, {"r.json": content}) / "r.json")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sizes"), [("flickr8k", [2500, 500, 1000]), ("coco", [400, 50, 50])]
)
def test_real_folders(real_data, name, sizes):
    records = read_captions(real_data / name)
    splits = Counter(record.split for record in records)
    assert [splits["train"], splits["val"], splits["test"]] == sizes
    assert all(record.path.is_file() and len(record.captions) == 5 for record in records)


@pytest.mark.slow
def test_real_references_and_results_agree(real_data):
    folder = real_data / "karpathy_test"
    blip, coco = (
        {record.id: record.captions[:5] for record in read_captions(folder / name)}
        for name in ("coco_karpathy_test.json", "coco_karpathy_test_gt.json")
    )
    assert len(blip) == 5000 and blip == coco
    for system in ("smile", "vinvl", "capenrich"):
        assert read_results(folder / f"{system}_results.json").keys() == blip.keys()


def test_a_systems_own_column_is_preferred_and_numbered_ones_are_kept(tmp_path):
    (tmp_path / "a.csv").write_text("image,caption,predicted_caption\n1.jpg,truth,guess\n")
    assert read_results(tmp_path / "a.csv") == {"1.jpg": "guess"}
    (tmp_path / "b.csv").write_text("image,text,text_2\n1.jpg,one,two\n")
    assert read_captions(tmp_path / "b.csv")[0].captions == ["one", "two"]
