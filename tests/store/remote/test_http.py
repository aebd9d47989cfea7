"""Servers that refuse ranges, leave out the size, or give validators that cannot be taken at their word."""

import email.utils
import gzip
import itertools
import time

import numpy as np
import pytest

import explorer
from explorer.store.remote import source
from tests.helpers.remote_files import VALUES, write
from tests.helpers.strategies import assert_same

LONG_AGO = "Tue, 03 Mar 2020 10:00:00 GMT"


@pytest.fixture
def every_call_asks_again(monkeypatch):
    """As after a pause between calls."""
    monkeypatch.setattr(source, "TRUST_S", 0.0)


def read_some(url):
    variable = explorer.open(url)["v"]
    for step in (3, 9, 3):
        assert_same(variable[step], VALUES[step])
    return variable


def dates_of_now():
    """Dates that are each a second later than the last, and equal to the answer's own date."""
    clock = itertools.count(int(time.time()))
    return lambda: dict.fromkeys(["Date", "Last-Modified"], email.utils.formatdate(next(clock), usegmt=True))


def test_a_server_that_answers_416_to_every_range_is_downloaded_once(server, every_call_asks_again):
    server.intercept = lambda handler: "Range" in handler.headers and handler.answer(416)
    read_some(f"{server.url}/a.nc")
    assert server.sent == [(server.folder / "a.nc").stat().st_size]


def test_an_empty_file_is_still_called_empty(server):
    (server.folder / "empty.nc").touch()
    with pytest.raises(explorer.ExplorerError, match="the file is empty"):
        explorer.open(f"{server.url}/empty.nc")


@pytest.mark.parametrize("answers_head", [True, False])
def test_a_generated_file_is_asked_for_once(server, every_call_asks_again, answers_head):
    server.ranges = server.etags = False
    server.headers = dates_of_now()
    server.intercept = lambda handler: handler.command == "HEAD" and not answers_head and handler.answer(501)
    read_some(f"{server.url}/a.nc")
    assert len(server.sent) == 1


@pytest.mark.parametrize("status", [200, 206])
def test_a_file_that_is_compressed_on_the_way_is_downloaded_once(server, every_call_asks_again, status):
    body, bodies = gzip.compress((server.folder / "a.nc").read_bytes(), 1), []

    def compress(handler):
        headers = {"Content-Encoding": "gzip", "ETag": '"1"'}
        if status == 206 and "Range" in handler.headers:
            handler.answer(206, headers | {"Content-Range": f"bytes 0-9/{len(body)}"}, 10)
            return handler.wfile.write(body[:10])
        handler.answer(200, headers, len(body))
        if bodies:  # The headers must be enough, so a second download would be cut short.
            handler.close_connection = True
            return True
        bodies.append(body)
        return handler.wfile.write(body)

    server.intercept = compress
    read_some(f"{server.url}/a.nc")


@pytest.mark.parametrize("validator", ["ETag", "date", "size"])
def test_a_downloaded_file_that_is_replaced_gives_new_values(server, validator):
    server.ranges, server.etags = False, validator == "ETag"
    dates = {"Last-Modified": LONG_AGO} if validator == "date" else {}
    server.headers = lambda: dates
    variable = read_some(f"{server.url}/a.nc")
    write(server.folder / "a.nc", -VALUES[: 30 if validator == "size" else None])
    if dates:
        dates["Last-Modified"] = LONG_AGO.replace("2020", "2019")
    assert_same(variable[20], -VALUES[20])


@pytest.mark.parametrize("etags", [True, False])
def test_a_server_that_does_not_state_the_size(server, etags):
    server.states_size, server.etags = False, etags
    variable = read_some(f"{server.url}/a.nc")
    write(server.folder / "a.nc", -VALUES[:30])
    assert_same(variable[-1], -VALUES[29])


def test_a_size_that_cannot_be_found_out_is_named(server):
    server.states_size, server.most_bytes = False, 200_000
    with pytest.raises(explorer.ExplorerError, match="does not say how large"):
        explorer.open(f"{server.url}/a.nc")


@pytest.mark.parametrize("mirrors", [2, 5])
def test_mirrors_that_agree_on_the_date_open(server, mirrors):
    tags = itertools.cycle(range(mirrors))
    server.headers = lambda: {"ETag": f'"inode-{next(tags)}"', "Last-Modified": LONG_AGO}
    assert_same(read_some(f"{server.url}/a.nc")[::2, 5], VALUES[::2, 5])


@pytest.mark.parametrize("dated", [True, False])
def test_mirrors_that_may_hold_different_files_are_named(server, dated):
    turns = itertools.cycle([2020, 2021])

    def headers():
        year = str(next(turns))
        return {"ETag": f'"{year}"'} | ({"Last-Modified": LONG_AGO.replace("2020", year)} if dated else {})

    server.headers = headers
    with pytest.raises(explorer.ExplorerError, match="as mirrors behind one address do"):
        read_some(f"{server.url}/a.nc")


@pytest.mark.parametrize("dates", ["none", "always now", "the same second"])
def test_a_change_that_no_header_shows_never_gives_cached_values(server, dates):
    server.etags = False
    if dates != "none":
        once = dates_of_now()()
        server.headers = dates_of_now() if dates == "always now" else lambda: once
    variable = read_some(f"{server.url}/a.nc")
    assert variable.stats().max == VALUES.max()
    write(server.folder / "a.nc", -VALUES)
    assert variable.stats().max == -VALUES.min()
    assert_same(variable[3], -VALUES[3])


def test_a_date_is_enough_to_keep_the_cache(server):
    server.etags, server.headers = False, lambda: {"Last-Modified": LONG_AGO}
    variable = read_some(f"{server.url}/a.nc")
    server.sent.clear()
    assert np.array_equal(variable[9], VALUES[9])
    assert server.sent == [1]
