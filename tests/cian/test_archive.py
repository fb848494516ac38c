import json
import shutil
import subprocess
import sys

import pytest

from richcap.cian import article_files, read_archive
from richcap.cian.dates import iso_dates
from richcap.cian.toy import toy_folder
from richcap.data import DataError
from support.archives import picture, save_archive


@pytest.fixture
def own(tmp_path):
    (tmp_path / "photos").mkdir()
    for seed, name in enumerate(["Boat, red.JPG", "tent.png"]):
        picture(seed).save(tmp_path / "photos" / name)
    return tmp_path


def test_openevents_as_it_ships(tmp_path):
    shutil.copytree(toy_folder(8), tmp_path, dirs_exist_ok=True)
    (tmp_path / "database_images").rename(tmp_path / "database_images_compressed90_scaled05")
    (tmp_path / "query").rename(tmp_path / "pub_images")
    archive = read_archive(tmp_path)
    assert len(archive.articles) == 8 and not archive.problems
    assert archive.image_paths.keys() == archive.articles_of.keys()
    assert {query.path.parent.name for query in archive.queries} == {"pub_images"}
    assert all(e.image_id in archive.articles[e.article_id].images for e in archive.examples)


def test_odd_articles_are_kept_and_counted(tmp_path):
    articles = {
        "7e90088442474331": {"content": "No image."},
        "0012": {"images": ["a"], "content": None},
        "long": {"images": ["gone"], "content": "word " * 50_000},
    }
    archive = read_archive(save_archive(tmp_path, articles, {"a": picture(0)}))
    assert list(archive.articles) == list(articles)
    assert archive.problems == {
        "articles with no image": ["7e90088442474331"],
        "articles with no text": ["0012"],
        "articles over 10,000 words": ["long"],
        "missing image files": ["gone"],
    }


def test_a_streamed_database_reads_the_same_and_a_cut_one_is_named(tmp_path, monkeypatch):
    save_archive(tmp_path, {"a": {"content": "It’s 🎈"}, "b": {"title": "B"}})
    whole = read_archive(tmp_path).articles
    monkeypatch.setattr(article_files, "STREAM_ABOVE", 0)
    assert read_archive(tmp_path).articles == whole
    assert whole["a"].content == "It’s 🎈"
    file = tmp_path / "database.json"
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(DataError, match="database.json is cut short"):
        read_archive(tmp_path)


ROW = {"Headline": "Fête", "Text": "It rained.", "Date": "March 25, 2024"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("news.jsonl", json.dumps(ROW | {"images": ["photos/Boat, red.JPG", "tent.png"]})),
        ("news.json", json.dumps([ROW | {"Photos": "boat, red.jpg | photos\\tent.png"}])),
        (
            "articles.csv",
            'title,content,date,images\nFête,It rained.,2024-03-25,"Boat, red.JPG, tent.png"',
        ),
        (
            "a.csv",
            "title,text,date,images\nFête,It rained.,45376,\"['Boat, red.JPG', 'tent.png']\"",
        ),
        (
            "a.csv",
            "My archive\n\nTITLE;Body;Published;Photo\nFête;It rained.;25.03.2024;Boat, red.JPG\n"
            ";;;\nFête;It rained.;25.03.2024;tent.png\n",
        ),
    ],
)
def test_a_persons_own_articles(own, name, text):
    (own / name).write_text(text, encoding="cp1252" if "TITLE" in text else "utf-8-sig")
    archive = read_archive(own)
    (article,) = archive.articles.values()
    assert (article.title, article.content, article.date) == ("Fête", "It rained.", "2024-03-25")
    assert [archive.image_paths[i].name for i in article.images] == ["Boat, red.JPG", "tent.png"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "id,text,image\n1,One,tent.png\n1,Two,tent.png", "line 3: another article"),
        ("a.csv", "text,image,date\nOne,tent.png,01/02/2024", "line 2: the date '01/02/2024'"),
        ("a.csv", "text,image,date\nOne,tent.png,soon", "line 2: 'soon' is not a date"),
        ("a.csv", "text,image\nOne,../secret.png", "leads outside"),
        ("a.csv", "text,image\n", "holds no articles"),
        ("a.jsonl", '{"words": "One", "image": "tent.png"}', "field for the content"),
        ("a.jsonl", '{"text": {"en": "One"}, "image": "tent.png"}', "line 1: expected text"),
        ("a.txt", "", "needs one file of articles"),
    ],
)
def test_bad_input_names_its_cause(own, name, text, message):
    (own / name).write_text(text)
    with pytest.raises(DataError, match=message):
        read_archive(own)


@pytest.mark.parametrize(
    "dates",
    [
        {"01/02/2024": "2024-02-01", "25/02/2024": "2024-02-25", "2024/01/02": "2024-01-02"},
        {"01/02/2024": "2024-01-02", "2/25/24": "2024-02-25"},
        {"March 2019": "2019-03", "1987": "1987", "": "", "1711368000000": "2024-03-25"},
    ],
)
def test_a_date_says_no_more_than_was_written(dates):
    assert iso_dates(dict.fromkeys(dates, "here")) == dates


def test_splits_keep_an_article_and_copies_of_its_photo_together(tmp_path):
    pictures = {f"{n}{side}": picture(n).reduce(8) for n in range(12) for side in "ab"}
    save_archive(tmp_path, {name: {"images": [name]} for name in pictures}, pictures)
    rows = [{"image_id": name, "caption": "", "alt": "A tent"} for name in pictures]
    (tmp_path / "image_captions.jsonl").write_text("\n".join(map(json.dumps, rows)))
    splits = [{e.id: e.split for e in read_archive(tmp_path, seed).examples} for seed in (0, 0, 1)]
    assert splits[0] == splits[1] != splits[2]
    assert set(splits[0].values()) == {"train", "val", "test"}
    assert all(splits[0][f"{n}a"] == splits[0][f"{n}b"] for n in range(12))


@pytest.mark.slow
def test_a_gigabyte_of_articles_loads_within_three(tmp_path):
    fields = {"url": "", "date": "2020-01-02T03:04:05Z", "title": "A title", "images": ["a", "b"]}
    entry = json.dumps(fields | {"content": "It’s news. " * 375 + "🎈"}, ensure_ascii=False)
    with (tmp_path / "database.json").open("w", encoding="utf-8") as file:
        file.writelines(f'{"," if n else "{"}"{n}": {entry}' for n in range(202_803))
        file.write("}")
    assert (tmp_path / "database.json").stat().st_size > 1e9
    code = (
        "import resource, sys; from richcap.cian import read_archive;"
        "print(len(read_archive(sys.argv[1]).articles), resource.getrusage(0).ru_maxrss)"
    )
    # Through a small process in between, since a child starts with its parent's peak.
    relay = [sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])"]
    output = subprocess.check_output([*relay, sys.executable, "-c", code, tmp_path])
    count, peak = map(int, output.split())
    (tmp_path / "database.json").unlink()
    assert count == 202_803
    assert peak * (1 if sys.platform == "darwin" else 1024) < 3e9


@pytest.mark.parametrize(
    ("dates", "cause"), [(["1 May 68"], "YYYY-MM-DD"), (["2020-01-01", "2021-01-01"], "one date")]
)
def test_a_date_that_would_be_a_guess_is_an_error(tmp_path, dates, cause):
    rows = "".join(f"Regatta,{date},Boats raced.,a.jpg\n" for date in dates)
    (tmp_path / "articles.csv").write_text(f"title,date,content,images\n{rows}")
    with pytest.raises(DataError, match=cause):
        read_archive(tmp_path)
