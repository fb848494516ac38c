"""Polite, guarded HTTP. The addresses come from a data set and from pages, so none is trusted."""

import ipaddress
import socket
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.client import HTTPException
from urllib.parse import urljoin

import certifi
from protego import Protego
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError
from urllib3.util import Url, parse_url

AGENT = "richcap"
REDIRECTS = 5
LONGEST_DELAY = 120  # seconds; a site that asks for more between requests is left alone
_IPV6_INTERNET = ipaddress.ip_network("2000::/3")
_IPV4_BEHIND_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class FetchError(OSError):
    """Why an address was not fetched."""


@dataclass(frozen=True)
class Reply:
    url: str  # after any redirects
    status: int
    location: str | None
    body: bytes


@dataclass
class Fetcher:
    delay: float = 1.0  # seconds between requests to a host, or more if its robots.txt says so
    timeout: float = 30.0  # seconds for a whole request
    most_bytes: int = 20_000_000  # after decompression
    allow_private: bool = False  # whether addresses on this machine or its network may be reached
    _robots: dict[tuple, Protego] = field(default_factory=dict, repr=False)
    _last_request: dict[str | None, float] = field(default_factory=dict, repr=False)

    def get(self, url: str) -> Reply:
        reply = self._follow(url, ask_robots=True)
        if reply.status != 200:
            raise FetchError(f"the server answered {reply.status}")
        return reply

    def _follow(self, url: str, ask_robots: bool) -> Reply:
        """Redirects are followed here, so that every check holds at every step."""
        try:
            for _ in range(REDIRECTS + 1):
                parts = parse_url(url)
                if parts.scheme not in ("http", "https") or not parts.host:
                    raise FetchError("only http and https addresses are fetched")
                self._wait(parts.host, self._permitted_delay(parts) if ask_robots else self.delay)
                reply = self._request(parts)
                if not reply.location:
                    return reply
                url = urljoin(reply.url, reply.location)
        except (OSError, HTTPError, HTTPException, ValueError) as error:
            raise FetchError(str(error)[:200] or type(error).__name__) from None
        raise FetchError(f"more than {REDIRECTS} redirects")

    def _permitted_delay(self, parts: Url) -> float:
        site = parts.scheme, parts.host, parts.port
        if site not in self._robots:
            address = Url(parts.scheme, None, parts.host, parts.port, "/robots.txt").url
            reply = self._follow(address, ask_robots=False)
            if reply.status in (401, 403, 429) or reply.status >= 500:
                raise FetchError(f"robots.txt could not be read ({reply.status})")
            rules = reply.body[:500_000].decode("utf-8-sig", "replace")
            self._robots[site] = Protego.parse(rules if reply.status == 200 else "")
        delay = self._robots[site].crawl_delay(AGENT) or 0
        if not self._robots[site].can_fetch(parts.url, AGENT) or delay > LONGEST_DELAY:
            raise FetchError("robots.txt does not allow it")
        return max(self.delay, delay)

    def _wait(self, host: str, delay: float) -> None:
        if host in self._last_request:
            time.sleep(max(0, self._last_request[host] + delay - time.monotonic()))
        self._last_request[host] = time.monotonic()

    def _request(self, parts: Url) -> Reply:
        deadline = time.monotonic() + self.timeout
        headers = {"Host": parts.netloc or "", "User-Agent": AGENT, "Accept-Encoding": "gzip"}
        with closing(self._connect(parts)) as connection:
            # A socket's own time-out never ends a reply that trickles in.
            watchdog = threading.Timer(deadline - time.monotonic(), _cut, [connection.sock])
            watchdog.start()
            try:
                connection.request("GET", parts.request_uri, headers=headers, preload_content=False)
                with connection.getresponse() as response:
                    location = response.get_redirect_location() or None
                    body = b"" if location else response.read(self.most_bytes + 1)
                    body += response.read(1) if body else b""  # raises if it was cut short
            finally:
                watchdog.cancel()
                if time.monotonic() >= deadline:
                    raise FetchError(f"no whole answer within {self.timeout:g} s")
        if len(body) > self.most_bytes:
            raise FetchError(f"it is over the limit of {self.most_bytes:,} bytes")
        return Reply(parts.url, response.status, location, body)

    def _connect(self, parts: Url) -> HTTPConnection:
        """Connect to the very address that was checked: a second look-up might give another."""
        host = (parts.host or "").strip("[]")
        port = parts.port or (443 if parts.scheme == "https" else 80)
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        addresses = [str(entry[4][0]) for entry in found]
        if not self.allow_private and not all(map(is_public, addresses)):
            raise FetchError(f"{host} is a private address")
        address = min(addresses, key=lambda text: ":" in text)  # IPv4, which always has a route
        connection = HTTPConnection(address, port, timeout=self.timeout)
        if parts.scheme == "https":
            connection = HTTPSConnection(
                address, port, timeout=self.timeout, server_hostname=host, ca_certs=certifi.where()
            )
        connection.connect()
        return connection


def is_public(text: str) -> bool:
    """Whether an IP address is on the open internet, however it is spelt."""
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        if address in _IPV4_BEHIND_NAT64:
            address = ipaddress.IPv4Address(address.packed[-4:])
        elif inner := address.ipv4_mapped or address.sixtofour:
            address = inner
        elif address not in _IPV6_INTERNET:
            return False
    return address.is_global and not address.is_multicast


def _cut(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
