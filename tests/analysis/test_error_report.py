"""The report and its filters, and that text stays text in galleries, plots and spreadsheets."""

import csv
import io
from base64 import b64decode
from pathlib import Path
from xml.etree.ElementTree import XML

import matplotlib
import pytest
from bs4 import BeautifulSoup
from PIL import Image

from richcap.analysis import (
    System,
    analyse_captions,
    analyse_unreferenced,
    count_errors,
    write_cases,
)
from richcap.data import Record, write_csv
from richcap.plots.curves import training_curves
from richcap.plots.error_counts import error_bars
from richcap.plots.error_gallery import counts_with_methods, error_gallery
from richcap.plots.error_report import save_report
from richcap.plots.gallery import caption_gallery

SCRIPT = "\"></td><script>document.title='ran'</script>"
TEXTS = [SCRIPT, "$x$", "=1+1"]


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    path = tmp_path_factory.mktemp("photos") / "photo.jpg"
    Image.new("RGB", (320, 240), "teal").save(path, comment=b"my address")
    return path


def everywhere(text, photo):
    """An analysis with `text` as its id, reference, caption and system's name."""
    systems = {"first": System({text: "a dog"}), text: System({text: text})}
    return analyse_captions(systems, [Record(text, photo, [text], "test")])


def dogs(photo, **captions):
    ids = [str(n) for n in range(len(captions["mle"]))]
    systems = {name: System(dict(zip(ids, texts, strict=True))) for name, texts in captions.items()}
    return analyse_captions(systems, [Record(id, photo, ["a brown dog"] * 3, "test") for id in ids])


def parsed(html):
    page = BeautifulSoup(html, "html.parser")
    for sign in page("sup"):
        sign.decompose()
    return page


@pytest.mark.parametrize("text", TEXTS)
def test_text_stays_text_in_galleries(text, photo):
    analysis = everywhere(text, photo)
    plain = caption_gallery([Record("1", photo, [text], "test")], {text: {"1": text}})
    for html in (plain, error_gallery(analysis, analysis.photos)):
        page = parsed(html.data)
        assert page("th")[-1].text == page("td")[1].text == page("td")[-1].text == text
        assert page.img["alt"] == text and not page.script
        assert not page(string=lambda piece: piece.count("$") > 1)  # or Jupyter would typeset it
    assert parsed(counts_with_methods(analysis).data)("th")[2].text == text


@pytest.mark.parametrize("text", ["<script>", "$x$", r"$\nonsense$", "=1+1"])
def test_text_stays_text_in_plots(text, photo):
    history = [{"step": 0, "loss": 1, "length": 1, "recall_1": 1, "cider": 1}]
    with matplotlib.rc_context({"text.parse_math": True, "svg.fonttype": "none"}):
        bars = error_bars(count_errors(everywhere(text, photo)), text)
        for figure, times in ((bars, 2), (training_curves({text: history}), 1)):
            figure.savefig(drawing := io.StringIO(), format="svg")
            labels = [label.text for label in XML(drawing.getvalue()).iterfind(".//{*}text")]
            assert labels.count(text) == times


@pytest.mark.parametrize("text", TEXTS)
def test_text_stays_text_in_spreadsheets(text, photo, tmp_path):
    write_cases(tmp_path / "cases.csv", [everywhere(text, photo)])
    write_csv(tmp_path / "plain.csv", [text], [[text]])
    cases, plain = (
        list(csv.reader((tmp_path / name).read_text(encoding="utf-8").splitlines()))
        for name in ("cases.csv", "plain.csv")
    )
    saved = "'=1+1" if text == "=1+1" else text
    assert cases[2][1:5] == [saved, saved, saved, "not judged"]
    assert plain == [[saved], [saved]]


def test_marks_show_without_colour(photo):
    analysis = dogs(photo, mle=["a dog"], smile=["a brown dog with a cat indoors"])
    cell = BeautifulSoup(error_gallery(analysis, analysis.photos).data, "html.parser")("td")[-1]
    assert cell.text.startswith("a brown✓ dog with a cat✗ indoors?⚑ false object")
    assert [cell.ins.text, cell.find("del").text] == ["brown", "cat"]


def test_unjudged_kinds_get_words_and_no_bar(photo):
    analysis = analyse_unreferenced({"mle": System({"1": "a dog on a"})}, {"1": photo})
    axes = error_bars(count_errors(analysis), "").axes
    assert [axis.texts[0].get_text() for axis in axes] == ["not judged"] * 3 + ["0%", "100%"]


def test_a_report_keeps_to_its_size_and_keeps_rare_kinds(photo, tmp_path):
    analysis = dogs(photo, mle=["a cat and a horse"] * 199 + ["a dog with a"])
    path = save_report(tmp_path / "report.html", [analysis, analysis], most_bytes=60_000)
    assert 50_000 < path.stat().st_size <= 60_000
    for part in parsed(path.read_text(encoding="utf-8"))("section"):
        assert "199 of 200" in part.text and f"filters cover {len(part('img'))} of" in part.text
        assert part.select('[data-kinds*="cut off"]')
    assert len(parsed(save_report(path, [analysis], photos=7).read_text("utf-8"))("img")) == 7


def test_a_report_survives_bad_photos_and_gives_nothing_private_away(photo, tmp_path):
    (tmp_path / "bad.jpg").write_text("no photo")
    paths = {"good": photo, "bad": tmp_path / "bad.jpg", "gone": Path("gone.jpg")}
    analysis = analyse_unreferenced({"mle": System(dict.fromkeys(paths, "a dog"))}, paths)
    html = save_report(tmp_path / "report.html", [analysis]).read_text(encoding="utf-8")
    (image,) = parsed(html)("img")
    assert image["alt"] == "Described by mle, unchecked: a dog" and "cannot be read" in html
    assert str(tmp_path.parent) not in html
    assert b"my address" not in b64decode(image["src"].partition(",")[2])


@pytest.mark.slow
def test_the_report_in_a_browser(photo, tmp_path):
    from support.browser import open_page, serve_folder

    analysis = dogs(
        photo,
        mle=["a dog", "a horse", "a dog", "a dog"],
        smile=["a brown dog with a cat", "a black dog", "a dog on the", "a brown dog"],
    )
    odd = [everywhere(text, photo) for text in TEXTS]
    save_report(tmp_path / "report.html", [analysis, *odd])
    with serve_folder(tmp_path) as address, open_page() as page:
        asked, complaints = [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.goto(f"{address}/report.html")

        def shown(system="", kind="", text=""):
            page.get_by_label("System").select_option(value=system)
            page.get_by_label("Kind").select_option(value=kind)
            page.get_by_label("Text").fill(text)
            ids = page.locator("table.cases tbody tr:visible td:first-child small")
            assert page.locator("output").inner_text() == f"{ids.count()} of 7 photos shown"
            return sorted(ids.all_inner_texts())

        assert page.locator("output").inner_text() == "7 of 7 photos shown"
        assert shown(kind="false object") == ["0", "1"]
        assert shown(system="smile", kind="false object") == ["0"]
        assert page.locator("table.cases th:visible").all_inner_texts()[2:] == ["smile"]
        assert page.locator("td[data-system]:visible").count() == 1
        assert shown(system="mle", kind="cut off") == []
        assert shown(text="BROWN dog with a cat") == ["0"]  # across the marks
        assert shown(system="mle", text="cat") == []
        for text in TEXTS:
            assert shown(system=text, text=text) == [text]
            _, reference, caption = page.locator("table.cases td:visible").all_inner_texts()
            assert reference == caption.replace("✓", "") == text
        assert len(shown()) == 7
        assert (
            page.evaluate("[...document.images].filter(i => i.alt && i.naturalWidth).length") == 7
        )
        assert page.title() == "How the captions fail" and page.locator("script").count() == 1
    assert [url for url in asked if not url.startswith("data:")] == [f"{address}/report.html"]
    assert not complaints
