"""Redirects, rate limits, logins and proxies. Every server, proxy and .netrc here is the test's own."""

import base64
import email.utils
import itertools
import socket
import ssl
import threading
import time

import h5py
import pytest
import trustme

import explorer
from explorer.store.remote import http_client
from tests.helpers.http_server import FolderServer
from tests.helpers.remote_files import VALUES, write
from tests.helpers.strategies import assert_same, noise

SECRET = "hush-71c2e0"
BASIC = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()


@pytest.fixture
def other(server):
    """A second host with the same files."""
    with FolderServer(server.folder, name="localhost") as other:
        yield other


@pytest.fixture
def secure(server):
    """The same files over HTTPS. Its `trust` is a client's context that accepts its certificate."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    secure = FolderServer(server.folder)
    secure.socket = context.wrap_socket(secure.socket, server_side=True)
    secure.url, secure.trust = secure.url.replace("http", "https"), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(secure.trust)
    with secure:
        yield secure


@pytest.fixture
def scattered(server):
    """Values whose every second row takes a request of its own."""
    values = noise((120, 20_000), "<f4")
    with h5py.File(server.folder / "b.h5", "w") as file:
        file.create_dataset("v", data=values, chunks=(1, 20_000))
    return values


@pytest.fixture
def netrc(tmp_path, monkeypatch):
    monkeypatch.delenv("NETRC")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    return tmp_path / ".netrc"


@pytest.fixture
def proxy(other, monkeypatch):
    """A proxy gets whole URLs, and this one answers them from its own folder."""
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "")
    monkeypatch.setenv("http_proxy", other.url)
    return other


def redirect(server, location):
    server.intercept = lambda handler: handler.answer(302, {"Location": location()})


def headers_seen(server):
    seen = []
    server.intercept = lambda handler: seen.append(dict(handler.headers))
    return seen


def read(url, **options):
    assert_same(explorer.open(url, storage_options=options)["v"][9], VALUES[9])


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ("/a.nc?as=attachment%3B%20name%3D%22a%22&type=x%2Fy&sig=ab%7Ec%2bd%3D",) * 2,
        ("/100% sure/a.nc?sig=%2F a", "/100%25%20sure/a.nc?sig=%2F%20a"),
    ],
)
def test_a_signed_location_is_sent_as_spelled(server, other, given, sent):
    redirect(server, lambda: other.url + given)
    read(f"{server.url}/a.nc")
    assert set(other.requests) == {sent}


def test_a_strided_read_takes_one_redirect_and_sixteen_connections(server, other, scattered):
    redirect(server, lambda: f"{other.url}/b.h5")
    connections = set()
    other.latency_s, other.intercept = 0.01, lambda handler: connections.add(handler.client_address)
    assert_same(explorer.open(f"{server.url}/b.h5")["v"][::2, 5], scattered[::2, 5])
    assert len(server.requests) == 1 and len(other.requests) > 60
    assert 4 < len(connections) <= 16


@pytest.mark.parametrize("uses", [1, 25])
def test_a_signed_url_that_expires_is_renewed(server, other, scattered, uses):
    signatures, lock = itertools.count(), threading.Lock()
    redirect(server, lambda: f"{other.url}/b.h5?sig={next(signatures)}")
    used = []

    def expire(handler):
        with lock:
            used.append(handler.path)
            return used.count(handler.path) > uses and handler.answer(403)

    other.intercept = expire
    assert_same(explorer.open(f"{server.url}/b.h5")["v"][::2, 5], scattered[::2, 5])
    assert uses == 1 or len(server.requests) < 10


def test_a_redirect_that_now_leads_elsewhere_is_noticed(server, other, monkeypatch):
    monkeypatch.setattr(http_client, "_TARGET_LIFE_S", 0.0)
    write(server.folder / "newer.nc", -VALUES)
    redirect(server, lambda: f"{other.url}/a.nc")
    variable = explorer.open(f"{server.url}/latest")["v"]
    variable[3]
    redirect(server, lambda: f"{other.url}/newer.nc")
    assert_same(variable[3], -VALUES[3])


def test_a_redirect_to_a_local_file_is_refused(server):
    redirect(server, (server.folder / "a.nc").as_uri)
    with pytest.raises(explorer.ExplorerError, match="something other than HTTP"):
        explorer.open(f"{server.url}/a.nc")


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_no_request_is_made_before_retry_after(server, form):
    asked = []

    def limit(handler):
        asked.append(time.monotonic())
        now, later = (email.utils.formatdate(1e9 + seconds, usegmt=True) for seconds in (0, 1))
        return len(asked) == 1 and handler.answer(429, {"Retry-After": later if form == "date" else 1, "Date": now})

    server.intercept = limit
    read(f"{server.url}/a.nc")
    assert asked[1] - asked[0] >= 1


@pytest.mark.parametrize(("wait_s", "requests"), [(3600, 1), (0, 3)])
def test_waiting_has_a_limit(server, monkeypatch, wait_s, requests):
    monkeypatch.setenv("H5NC_SERVER_WAIT_S", "0.5")
    server.intercept = lambda handler: handler.answer(503, {"Retry-After": wait_s})
    with pytest.raises(explorer.ExplorerError, match=r"503.*limit of 0.5 s \(H5NC_SERVER_WAIT_S\)"):
        explorer.open(f"{server.url}/a.nc")
    assert len(server.requests) == requests


def test_a_login_on_another_host_as_at_nasa_earthdata(server, other, netrc, tmp_path):
    ticket = f"ticket={tmp_path.name}"

    def archive(handler):
        if handler.path == "/logged-in":
            return handler.answer(302, {"Location": "/a.nc", "Set-Cookie": f"{ticket}; Path=/"})
        known = ticket in handler.headers.get("Cookie", "")
        return handler.answer(303, {"Location": f"{bucket.url}/a.nc?sig=1" if known else f"{other.url}/login"})

    def login(handler):
        if handler.headers["Authorization"] != BASIC:
            return handler.answer(401)
        return handler.answer(302, {"Location": f"{server.url}/logged-in"})

    server.intercept, other.intercept = archive, login
    with FolderServer(server.folder) as bucket:
        seen = headers_seen(bucket)
        with pytest.raises(explorer.ExplorerError, match=r"401.*credentials for localhost, in ~/\.netrc$"):
            read(f"{server.url}/a.nc")
        netrc.write_text(f"machine localhost login me {SECRET} oops")
        with pytest.raises(explorer.ExplorerError, match=r"netrc, which cannot be read or parsed$"):
            read(f"{server.url}/a.nc")
        netrc.write_text(f"machine localhost login me password {SECRET}\n")
        with pytest.raises(explorer.ExplorerError, match="401"):
            read(f"{server.url}/a.nc", client_kwargs={"trust_env": False})
        read(f"{server.url}/a.nc")
    assert seen and not any("Authorization" in each for each in seen)


def test_a_given_token_wins_over_netrc(server, netrc):
    netrc.write_text(f"machine 127.0.0.1 login me password {SECRET}\n")
    seen = headers_seen(server)
    read(f"{server.url}/a.nc", headers={"authorization": "Bearer token"})
    assert {value for each in seen for name, value in each.items() if name.lower() == "authorization"} == {
        "Bearer token"
    }


class Login:
    """What `aiohttp.BasicAuth`, which aiohttp is retiring, gives."""

    def encode(self):
        return BASIC


@pytest.mark.parametrize(
    "way", ["URL", "netrc", "netrc's default", "header", "key", "auth", "cookies", "session's header", "session's auth"]
)
@pytest.mark.parametrize("move", ["to another host", "from HTTPS to HTTP"])
def test_credentials_never_follow_a_redirect(server, other, secure, netrc, way, move):
    if move == "from HTTPS to HTTP":
        server, other = secure, server
    options = {
        "header": {"headers": {"Authorization": BASIC}},
        "key": {"headers": {"X-Api-Key": SECRET}},
        "auth": {"auth": Login()},
        "cookies": {"cookies": {"key": SECRET}},
        "session's header": {"client_kwargs": {"headers": {"X-Api-Key": SECRET}}},
        "session's auth": {"client_kwargs": {"auth": Login()}},
    }.get(way, {})
    if way.startswith("netrc"):
        netrc.write_text(f"{'machine 127.0.0.1' if way == 'netrc' else 'default'} login me password {SECRET}\n")

    def has_credentials(headers):
        return SECRET in str(headers) or BASIC in str(headers)

    server.intercept = lambda handler: handler.answer(
        302 if has_credentials(dict(handler.headers)) else 401, {"Location": f"{other.url}/a.nc"}
    )
    seen = headers_seen(other)
    read(server.url.replace("//", f"//me:{SECRET}@" if way == "URL" else "//") + "/a.nc", ssl=secure.trust, **options)
    assert seen and not has_credentials(seen)


def test_no_password_goes_over_http_after_https_on_the_way(server, other, secure, netrc):
    netrc.write_text(f"machine localhost login me password {SECRET}\n")
    redirect(server, lambda: f"{secure.url}/a.nc")
    redirect(secure, lambda: f"{other.url}/a.nc")
    seen = headers_seen(other)
    read(f"{server.url}/a.nc", ssl=secure.trust)
    assert seen and not any("Authorization" in each for each in seen)


def test_a_secure_connection_that_fails_says_why(server, secure):
    with pytest.raises(explorer.ExplorerError, match=r"certificate cannot be trusted.*SSL_CERT_FILE"):
        read(f"{secure.url}/a.nc")
    with pytest.raises(explorer.ExplorerError, match="check that it speaks HTTPS"):
        read(server.url.replace("http", "https") + "/a.nc")


def test_a_header_does_not_follow_a_redirect_to_another_port(server):
    with FolderServer(server.folder) as neighbour:
        redirect(server, lambda: f"{neighbour.url}/a.nc")
        seen = headers_seen(neighbour)
        read(f"{server.url}/a.nc", headers={"X-Api-Key": SECRET, "User-Agent": "mine"})
    assert {(each.get("X-Api-Key"), each["User-Agent"]) for each in seen} == {(None, "mine")}


def test_the_proxy_of_the_environment_is_used_with_its_password(server, proxy, monkeypatch):
    monkeypatch.setenv("http_proxy", proxy.url.replace("http://", f"me:{SECRET}@"))
    proxy.intercept = lambda handler: handler.headers["Proxy-Authorization"] != BASIC and handler.answer(407)
    read(f"{server.url}/a.nc")
    assert (set(proxy.requests), server.requests) == ({f"{server.url}/a.nc"}, [])
    monkeypatch.setenv("http_proxy", proxy.url)
    with pytest.raises(explorer.ExplorerError, match="the proxy answers 407"):
        read(f"{server.url}/a.nc")


def test_the_proxy_can_be_avoided(server, proxy, monkeypatch):
    read(f"{server.url}/a.nc", client_kwargs={"trust_env": False})
    for exempt in ("example.org,127.0.0.1", "example.org, 127.0.0.0/8"):
        monkeypatch.setenv("no_proxy", exempt)
        read(f"{server.url}/a.nc")
    assert not proxy.requests


@pytest.mark.parametrize(("scheme", "words"), [("http", "connection to the proxy failed"), ("socks5", "no_proxy")])
def test_a_proxy_that_cannot_be_used_is_named_and_not_bypassed(server, proxy, monkeypatch, scheme, words):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"{scheme}://me:{SECRET}@127.0.0.1:{reserved.getsockname()[1]}")
        with pytest.raises(explorer.ExplorerError, match=words) as caught:
            read(f"{server.url}/a.nc")
    assert SECRET not in str(caught.value) and not server.requests
