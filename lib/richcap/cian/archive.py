"""A folder of illustrated articles: OpenEvents-V1 as it ships, or a person's own."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from richcap.cian.article_files import read_articles, read_rows, text_of
from richcap.cian.records import Archive, Article, Example, Query
from richcap.cian.splits import split_by_article
from richcap.data import DataError, inside, list_images, read_table
from richcap.data.formats.entry import Entry
from richcap.data.locate import locate
from richcap.data.records import some

SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv")
LONG_ARTICLE = 10_000  # words


def read_archive(path: Path | str, seed: int = 0) -> Archive:
    """Read a folder, or the file of articles in it. `seed` decides the examples' splits."""
    file = _articles_file(Path(path).expanduser().absolute())
    folder, articles = file.parent, read_articles(file)
    names = dict.fromkeys(image for article in articles.values() for image in article.images)
    image_paths = _find(names, file, "database_images*")
    examples = _training_examples(folder) + _captioned_images(folder, image_paths, articles)
    usable = [e for e in examples if e.article_id in articles and e.path.is_file() and e.captions]
    queries = _queries(folder)
    problems = {
        "articles with no image": [a.id for a in articles.values() if not a.images],
        "articles with no text": [a.id for a in articles.values() if not a.content],
        f"articles over {LONG_ARTICLE:,} words": [a.id for a in articles.values() if _is_long(a)],
        "missing image files": [name for name in names if name not in image_paths],
        "examples with no article": [e.id for e in examples if e.article_id not in articles],
        "examples with no photo": [e.id for e in examples if not e.path.is_file()],
        "examples with no caption": [e.id for e in examples if not e.captions],
        "queries with no photo": [query.id for query in queries if not query.path.is_file()],
    }
    problems = {problem: ids for problem, ids in problems.items() if ids}
    return Archive(articles, image_paths, split_by_article(usable, seed), queries, problems)


def _articles_file(path: Path) -> Path:
    if not path.is_dir():
        return path
    files = [file for file in _tables(path) if not file.name.startswith((".", "~"))]
    named = [file for file in files if file.stem.lower() in ("database", "articles")]
    others = [f for f in files if f.stem.lower() not in ("image_captions", "gt_train", "query")]
    if len(named or others) != 1:
        found = some([file.name for file in named or others]) if named or others else "none"
        raise DataError(
            f"{path} needs one file of articles: database.json, articles.jsonl or articles.csv. "
            f"Found: {found}. You can also give the path of the file itself."
        )
    return (named or others)[0]


def _tables(folder: Path, stem: str = "") -> list[Path]:
    files = sorted(file for file in folder.iterdir() if file.suffix.lower() in SUFFIXES)
    return [file for file in files if not stem or file.stem.lower() == stem]


def _find(names: Iterable[str], source: Path, *patterns: str) -> dict[str, Path]:
    """The files that exist, of those that `source` names. OpenEvents' own folders come first."""
    root, names = source.parent, list(names)
    shelved: dict[str, Path] = {}
    for folder in (f for pattern in patterns for f in sorted(root.glob(pattern)) if f.is_dir()):
        for file in list_images(folder):
            if file.is_symlink():
                inside(folder, file.relative_to(folder).as_posix(), str(source))
            shelved.setdefault(file.stem, file)
    rest = [name for name in names if name not in shelved or "." in name]
    if rest and not (shelved and all("." not in name for name in rest)):
        paths = locate([Entry(str(source), name, name, []) for name in rest], root, root)
        shelved |= {name: path for name, path in zip(rest, paths, strict=True) if path.is_file()}
    return {name: shelved[name] for name in names if name in shelved}


def _training_examples(folder: Path) -> list[Example]:
    file = folder / "gt_train.csv"
    if not file.is_file():
        return []
    columns = {"id": ["image_index"], "caption": ["caption"], "article": ["retrieved_article_id"]}
    rows = read_table(file, columns, optional={"image": ["retrieved_image_id"]})
    paths = _find((row["id"] for row in rows), file, "train_images*")
    examples = [
        Example(row["id"], paths.get(row["id"], folder), [], row["article"], row.get("image", ""))
        for row in rows
    ]
    return _with_captions(examples, [[row["caption"]] for row in rows])


def _captioned_images(
    folder: Path, paths: dict[str, Path], articles: dict[str, Article]
) -> list[Example]:
    """image_captions.jsonl or .csv: references for the database images themselves."""
    examples, texts = [], []
    owner = {image: article.id for article in articles.values() for image in article.images}
    columns = {"image": ["image id", "image", "photo", "file name"], "caption": ["caption"]}
    optional = {"article": ["article id"], "alt": ["alt"], "is_photo": ["likely photo"]}
    for file in _tables(folder, "image_captions"):
        for where, row in read_rows(file, columns, optional):
            text = {name: text_of(row.get(name), where) for name in [*columns, *optional]}
            image, is_photo = text["image"], text["is_photo"].lower() not in ("false", "0", "no")
            article = text["article"] or owner.get(image, "")
            path = paths.get(image, folder)
            examples.append(Example(image, path, [], article, image, is_photo=is_photo))
            texts.append([text["caption"], text["alt"]])
    return _with_captions(examples, texts)


def _with_captions(examples: list[Example], texts: list[list[str]]) -> list[Example]:
    """One example for each photo, with the captions of all its rows."""
    merged: dict[str, Example] = {}
    for example, captions in zip(examples, texts, strict=True):
        first = merged.get(example.id, example)
        distinct = dict.fromkeys(filter(None, first.captions + captions))
        merged[example.id] = replace(first, captions=list(distinct))
    return list(merged.values())


def _queries(folder: Path) -> list[Query]:
    file = folder / "query.csv"
    if not file.is_file():
        return []
    rows = read_table(file, {"id": ["query_index", "query_id"]})
    names = dict.fromkeys(row["id"] for row in rows if row["id"])
    paths = _find(names, file, "pub_images*", "query*")
    # A query with no photo stays: a submission needs its row.
    return [Query(name, paths.get(name, folder / "query" / "missing.jpg")) for name in names]


def _is_long(article: Article) -> bool:
    text = article.content
    return len(text) > 2 * LONG_ARTICLE and len(text.split()) > LONG_ARTICLE
