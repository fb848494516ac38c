"""Every request goes to a server that the test starts. Names are resolved by a stand-in."""

import gzip
import io
import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import urllib3.util.connection

from richcap.cian import Article, fetching
from richcap.cian.crawler import crawl, parse_page, saved_slides
from richcap.cian.fetching import Fetcher, FetchError, is_public
from support.archives import picture

PUBLIC = "93.184.216.34"  # never reached: connections to it are handed to the test's server
SITE = "http://news.example"
PAGE = """<img src="logo.png">
<div><div><picture><img src="/new.jpg"></picture></div><div><div class="image__caption">Newer
  page</div><figcaption class="image__credit">An agency</figcaption></div></div>
<div><img class="media__image" src="data:," data-src-large="//news.example/old.jpg">
  <div class="media__caption">Older page</div></div>
<figure><img src="file:///etc/hosts"><figcaption>Plain &amp; <b>simple</b></figcaption></figure>
<figure><figcaption>A quotation, with no picture</figcaption></figure>"""


@pytest.fixture
def site(monkeypatch):
    state = SimpleNamespace(pages={}, asked=[], dialled=[], hosts=[])
    state.names = {"news.example": [PUBLIC], "inner.example": ["10.0.0.1"]}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append(self.path)
            state.hosts.append(self.headers["Host"])
            status, headers, body = state.pages.get(self.path, (404, {}, b""))
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            with suppress(OSError):
                self.wfile.writelines([body] if isinstance(body, bytes) else body)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()

    def resolve(host, port, **_):
        return [(0, 0, 0, "", (address, port)) for address in state.names.get(host, [host])]

    def dial(address, timeout, **_):
        state.dialled.append(address[0])
        connection = socket.socket()
        connection.settimeout(timeout)
        connection.connect(server.server_address)
        return connection

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(urllib3.util.connection, "create_connection", dial)
    yield state
    server.shutdown()
    server.server_close()


def test_a_crawl_saves_slides_and_the_next_fetches_only_what_failed(site, tmp_path):
    picture(0).save(photo := io.BytesIO(), "JPEG")
    site.pages = {
        "/story": (301, {"Location": "/moved"}, b""),
        "/moved": (200, {"Content-Encoding": "gzip"}, gzip.compress(PAGE.encode())),
        "/new.jpg": (200, {}, photo.getvalue()),
        "/old.jpg": (200, {}, b"<p>Sorry</p>"),
    }
    articles = [Article("a", "", url=f"{SITE}/story"), Article("no address", "")]
    failures = crawl(articles, tmp_path, Fetcher(delay=0))
    assert failures.keys() == {f"{SITE}/old.jpg", "file:///etc/hosts", "no address"}
    slides = saved_slides(articles, tmp_path)["a"]
    assert [slide.caption for slide in slides] == ["Newer page", "Older page", "Plain & simple"]
    assert slides[0].path.read_bytes() == photo.getvalue() and slides[1].path is None
    assert (set(site.dialled), set(site.hosts)) == ({PUBLIC}, {"news.example"})

    site.asked, site.pages["/old.jpg"] = [], site.pages["/new.jpg"]
    crawl(articles, tmp_path, Fetcher(delay=0))
    assert site.asked == ["/robots.txt", "/old.jpg"]
    assert saved_slides(articles, tmp_path)["a"][1].path


@pytest.mark.parametrize(
    "url",
    ["http://127.0.0.1/", "https://inner.example/", "http://[::1]/", "http://mixed.example/"]
    + ["http://news.example@inner.example/", "ftp://news.example/", "file:///etc/hosts"],
)
def test_a_refused_address_is_never_dialled_even_through_a_redirect(site, url):
    site.names["mixed.example"] = [PUBLIC, "192.168.0.1"]
    with pytest.raises(FetchError, match="private address|only http"):
        Fetcher(delay=0).get(url)
    assert site.dialled == []
    for path in ("/story", "/robots.txt"):
        site.pages = {path: (302, {"Location": url}, b"")}
        with pytest.raises(FetchError, match="private address|only http"):
            Fetcher(delay=0).get(f"{SITE}/story")
        assert set(site.dialled) == {PUBLIC}


def test_a_private_address_can_be_allowed(site):
    site.pages["/"] = (200, {}, b"ours")
    assert Fetcher(delay=0, allow_private=True).get("http://inner.example/").body == b"ours"


def test_private_addresses_in_other_spellings():
    private = ["0.0.0.0", "169.254.0.1", "100.64.0.1", "224.0.0.1", "fd00::1", "fec0::1"]
    private += ["::ffff:127.0.0.1", "::10.0.0.1", "64:ff9b::10.0.0.1", "2002:a00:1::"]
    assert [address for address in private if is_public(address)] == []
    assert is_public(PUBLIC) and is_public(f"64:ff9b::{PUBLIC}") and is_public("2606:2800::1")


def test_robots_txt_is_obeyed_at_every_step_and_sets_the_pace(site, monkeypatch):
    waits = []
    clock = SimpleNamespace(sleep=waits.append, monotonic=lambda: 0)
    monkeypatch.setattr(fetching, "time", clock)
    site.pages = {
        "/robots.txt": (200, {}, b"User-agent: *\nCrawl-delay: 7\nDisallow: /*/secret"),
        "/open": (200, {}, b"fine"),
        "/detour": (302, {"Location": "/a/secret"}, b""),
    }
    fetcher = Fetcher()
    assert fetcher.get(f"{SITE}/open").body == b"fine"
    for path in ("/a/secret", "/detour"):
        with pytest.raises(FetchError, match="robots.txt does not allow"):
            fetcher.get(SITE + path)
    assert (site.asked, waits) == (["/robots.txt", "/open", "/detour"], [7, 7])

    site.pages["/robots.txt"] = (503, {}, b"")
    with pytest.raises(FetchError, match="robots.txt could not be read"):
        Fetcher().get(f"{SITE}/open")


def trickle():
    for _ in range(200):
        time.sleep(0.05)
        yield b"x"


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ((200, {}, b"x" * 2000), "over the limit"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(b"x" * 500_000)), "over the limit"),
        ((200, {"Content-Length": "900"}, b"half"), "IncompleteRead"),
        ((200, {}, trickle()), "no whole answer within 1 s"),
        ((302, {"Location": "/story"}, b""), "more than 5 redirects"),
        ((500, {}, b""), "answered 500"),
    ],
)
def test_a_bad_answer_is_a_failure_with_its_cause(site, page, cause):
    site.pages["/story"] = page
    with pytest.raises(FetchError, match=cause):
        Fetcher(delay=0, timeout=1, most_bytes=1000).get(f"{SITE}/story")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "count", "words"),
    [
        ("cnn_2019_business", 1, "Huawei"),
        ("cnn_newspaper_001", 2, "Alito"),
        ("voa_fundus", 3, "Birmingham"),
        ("guardian_readability", 0, ""),
        ("cnn_newspaper_article", 0, ""),
    ],
)
def test_saved_news_pages(site, real_data, name, count, words):
    site.pages["/story"] = (200, {}, (real_data / "news_pages" / f"{name}.html").read_bytes())
    reply = Fetcher(delay=0).get(f"{SITE}/story")
    found = parse_page(reply.body, reply.url)
    assert len(found) == count and words in " ".join(caption for _, caption in found)
    assert all(source.startswith("http") for source, _ in found)
