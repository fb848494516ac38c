import csv
import json
import subprocess
import sys
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from richcap.data import DataError, read_json, read_table, read_text, text, write_csv

COLUMNS = {"id": ["image_id"], "caption": ["text"]}


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("text") / "file.csv"


def table(path, content, **options):
    path.write_text(content, encoding="utf-8", newline="")
    return read_table(path, COLUMNS, **options)


@given(
    st.text(st.sampled_from("a ,\n\t\x1b\x85\xa0éÃ©“€℃\u0301Ж猫🙂")),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_unicode_text_comes_back(scratch, content, encoding):
    scratch.write_bytes(content.encode(encoding))
    assert read_text(scratch) == content


@pytest.mark.parametrize(
    "content", ["São Paulo", "é", "“5 €” – Zoë’s", "x" * 11_000_000 + "é"], ids=len
)
def test_windows_1252(scratch, content):
    scratch.write_bytes(content.encode("cp1252"))
    assert read_text(scratch) == content


def test_a_workbook_is_not_taken_for_text(scratch):
    scratch.write_bytes(b"PK\x03\x04\x14\x00\x00\x00\x08\x00")
    with pytest.raises(DataError, match="file.csv is not text.*Save it as CSV"):
        read_text(scratch)


@pytest.mark.parametrize("read", [read_text, read_json])
def test_an_oversized_file_is_refused_unread(tmp_path, read):
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(text.MAX_JSON_BYTES + 1)
    with pytest.raises(DataError, match=r"big.json is too large.*limit \d,000 MB"):
        read(tmp_path / "big.json")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n\n{"a": }\n', "line 3, column 7: not valid JSON"),
        ('{"a": 1, "b": 2, "a": 3}', "duplicate keys: a"),
        ("[" * 100_000, "nested too deeply"),
        (" \n", "is empty"),
    ],
    ids=["line", "keys", "deep", "empty"],
)
def test_bad_json_names_the_cause(scratch, content, message):
    scratch.write_text(content)
    with pytest.raises(DataError, match=message):
        read_json(scratch)


def test_json_lines_are_a_list_even_with_one_line(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"a": "x\u2028y"}\n', encoding="utf-8")
    assert read_json(tmp_path / "a.jsonl") == [{"a": "x\u2028y"}]


def test_large_json_is_streamed_without_a_second_copy(tmp_path, monkeypatch):
    articles = {
        str(n): {"content": f"word {n} " * 1000, "title": "é🙂", "x": 0.5} for n in range(500)
    }
    path = tmp_path / "articles.json"
    path.write_text(json.dumps(articles, ensure_ascii=False), encoding="utf-8-sig")
    monkeypatch.setattr(text, "STREAM_ABOVE", 1000)
    assert read_json(path) == articles
    tracemalloc.start()
    read_json(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * path.stat().st_size


def test_rows_know_their_lines_past_long_cells(scratch):
    article = 'A "quoted" line, and more.\n' * 20_000 + "End"
    quoted = article.replace('"', '""')
    rows = table(scratch, f'Title\n\nImage ID,Text\n1,"{quoted}"\n,\n2,a\fb\u2028c\n')
    assert rows == [{"id": "1", "caption": article}, {"id": "2", "caption": "a\fb\u2028c"}]
    assert [row.line for row in rows] == [4, 20_006]


def test_optional_columns(scratch):
    rows = table(scratch, "id,text,day\n1,a\n", optional={"date": ["day"], "url": []})
    assert rows == [{"id": "1", "caption": "a", "date": ""}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,text\n1,a dog, running\n", "line 2: 3 cell.*Put quotes"),
        ('id,text\n1,a\n2,"open\n3,b\n', "line 3: a cell opens with a quote"),
        ("id,text\n1,a\nTotal\n", "line 3: 1 cell"),
        ("Title\nid,words\n1,a\n", "line 2: expected .* for the caption.*Found: id, words"),
        ("id,text,Text\n1,a,b\n", "line 1: two columns are called 'text'"),
    ],
)
def test_an_ambiguous_table_names_file_line_and_cause(scratch, content, message):
    with pytest.raises(DataError, match=f"file.csv, {message}"):
        table(scratch, content)


def test_written_text_is_no_formula_and_reads_back(scratch):
    cells = ["=1+1", "+x", "-x", "@x", " =x", "'=x", "'tis", 'a,"b"\nc']
    write_csv(scratch, ["id", "text"], [[-1, cell] for cell in cells])
    with scratch.open(newline="") as file:
        saved = list(csv.reader(file))[1:]
    assert [cell for _, cell in saved] == [f"'{cell}" for cell in cells[:6]] + cells[6:]
    assert read_table(scratch, COLUMNS) == [{"id": "-1", "caption": cell} for cell in cells]


def test_importing_the_readers_loads_nothing_heavy():
    code = "import sys, richcap.data; print({'torch', 'pandas', 'requests'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
