"""Files behind HTTP and S3, against real servers on loopback."""

import itertools
import json
import logging
import os
import pickle
import socket
import time
import traceback
import zipfile

import h5py
import numpy as np
import pytest

import explorer
from explorer.decode.array import Array
from explorer.store.remote import http_client
from explorer.store.urls import redacted
from tests.helpers.remote_files import VALUES, write
from tests.helpers.strategies import assert_same, noise

SECRET = "hush-5f3a9c"
KEYS = {"key": "testing", "secret": SECRET}


@pytest.mark.parametrize("format", ["NETCDF4", "NETCDF3_64BIT_DATA"])
def test_a_map_costs_a_small_part_of_the_file(server, format):
    write(server.folder / "a.nc", format=format)
    variable = explorer.open(f"{server.url}/a.nc")["v"]
    assert_same(variable[25], VALUES[25])
    assert sum(server.sent) < 0.1 * VALUES.nbytes
    assert_same(variable[:, 5, ::7], VALUES[:, 5, ::7])
    assert variable.stats().max == VALUES.max()


def test_a_scattered_chunk_index_is_fetched_in_parallel(server):
    values = noise((1000, 1024), "<f4")
    with h5py.File(server.folder / "b.h5", "w") as file:
        file.create_dataset("v", data=values, chunks=(1, 1024))
    array = Array.at(explorer.open(f"{server.url}/b.h5").file.snapshot(), "/v")
    waiting, together = [], []

    def delay(handler):
        waiting.append(handler)
        time.sleep(0.05)
        together.append(len(waiting))
        waiting.remove(handler)

    server.intercept = delay
    assert len(array.stored.index()) == 1000
    assert max(together) > 4
    assert_same(array.read(array.select(np.s_[::50, 3])), values[::50, 3])


def test_commands_take_a_url(server, h5nc):
    url = f"{server.url}/a.nc"
    assert json.loads(h5nc("info", url, "--json")[1])["children"] == ["v"]
    assert np.float32(json.loads(h5nc("export", url, "v", "--select", "3,4,5")[1])) == VALUES[3, 4, 5]


def test_a_server_that_ignores_ranges_is_read_once(server, monkeypatch):
    server.ranges = False
    variable = explorer.open(f"{server.url}/a.nc")["v"]
    assert_same(variable[::13], VALUES[::13])
    write(server.folder / "a.nc", -VALUES)
    assert_same(variable[::13], -VALUES[::13])
    monkeypatch.setenv("H5NC_DOWNLOAD_LIMIT_MB", "1")
    with pytest.raises(explorer.ExplorerError, match="cannot send parts"):
        explorer.open(f"{server.url}/a.nc")


def test_a_server_that_sends_less_than_was_asked(server):
    server.most_bytes = 50_000
    assert_same(explorer.open(f"{server.url}/a.nc")["v"][3:6], VALUES[3:6])


@pytest.mark.parametrize("failure", ["503", "429", "hang up", "cut short"])
def test_passing_failures_are_retried(server, failure):
    turns = itertools.cycle([True, True, False])

    def fail(handler):
        if not next(turns):
            return False
        handler.close_connection = True
        if failure == "cut short":
            start = handler.headers["Range"][6:].partition("-")[0]
            return handler.answer(206, {"Content-Range": f"bytes {start}-{int(start) + 9}/99999999"}, length=10)
        return failure == "hang up" or handler.answer(int(failure), {"Connection": "close"})

    server.intercept = fail
    assert_same(explorer.open(f"{server.url}/a.nc")["v"][9], VALUES[9])


def test_redirects_are_followed_and_a_signed_query_is_sent_as_spelled(server):
    server.intercept = lambda handler: "old" in handler.path and handler.answer(302, {"Location": "/a.nc"})
    assert_same(explorer.open(f"{server.url}/old?sig=a%2Fb%3Ac::d")["v"][9], VALUES[9])
    assert server.requests[0] == "/old?sig=a%2Fb%3Ac::d"


def test_storage_options_and_passwords_reach_the_server(server):
    allowed = ("Bearer " + SECRET, "Basic dTpw")
    server.intercept = lambda handler: handler.headers["Authorization"] not in allowed and handler.answer(401)
    assert explorer.open(f"{server.url}/a.nc", storage_options={"headers": {"Authorization": allowed[0]}}).format
    assert explorer.open(server.url.replace("//", "//u:p@") + "/a.nc").format
    with pytest.raises(explorer.ExplorerError, match=r"401.*credentials"):
        explorer.open(f"{server.url}/a.nc")


@pytest.mark.parametrize(("status", "words"), [(403, "403"), (404, "404"), (500, "500"), (302, "loop"), (200, "HTML")])
def test_a_refusal_is_named_and_keeps_secrets(server, h5nc, caplog, status, words):
    def refuse(handler):
        handler.answer(status, {"Location": handler.path}, length=12)
        return handler.wfile.write(b"<html>log in")

    server.intercept = refuse
    url = server.url.replace("//", f"//me:{SECRET}@") + f"/a.nc?signature={SECRET}"
    with caplog.at_level(logging.DEBUG), pytest.raises(explorer.ExplorerError, match=words) as caught:
        explorer.open(url)
    assert SECRET not in "".join(traceback.format_exception(caught.value)) + caplog.text
    code, _, errors = h5nc("info", url)
    assert (code, errors.count("\n"), SECRET in errors) == (2, 1, False)


def test_an_open_store_keeps_secrets(server, h5nc, caplog):
    url = server.url.replace("//", f"//me:{SECRET}@") + f"/a.nc?signature={SECRET}"
    with caplog.at_level(logging.DEBUG):
        store = explorer.open(url, storage_options={"headers": {"X-Key": SECRET}})
        store["v"][0]
    with pytest.raises(IndexError) as caught:
        store["v"][99]
    shown = [store, store["v"].encoding, store.file.snapshot().version, store.to_xarray().encoding, caught.value]
    assert SECRET not in repr([*shown, caplog.text, h5nc("info", url), h5nc("info", url, "v", "--json")])


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:pa/s?s#@host/a.nc?sig=x", "https://host/a.nc"),
        ("https://token@host:8443/a.nc;jsessionid=x#y", "https://host:8443/a.nc"),
        ("https://host:8443/run@2.nc?mail=a@b", "https://host:8443/run@2.nc"),
        ("zip://a.nc::s3://key:se/cret@bucket/b.zip", "zip://a.nc::s3://bucket/b.zip"),
        ("http://[::1]:80/a.nc", "http://[::1]:80/a.nc"),
    ],
)
def test_redaction(url, shown):
    assert redacted(url) == shown


def test_nobody_listening():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.MonkeyPatch.context() as patch, pytest.raises(explorer.ExplorerError, match="connection failed"):
            patch.setattr(http_client, "_PAUSES_S", ())
            explorer.open(f"http://127.0.0.1:{reserved.getsockname()[1]}/a.nc")


@pytest.mark.parametrize("at_request", range(4))
def test_a_file_that_changes_between_requests_is_never_mixed(server, at_request):
    variable = explorer.open(f"{server.url}/a.nc")["v"]
    write(server.folder / "new.nc", -VALUES)
    requests = itertools.count()
    server.intercept = lambda _: (
        next(requests) == at_request and os.replace(server.folder / "new.nc", server.folder / "a.nc")
    )
    assert_same(variable[::4], -VALUES[::4])


def test_cached_values_are_confirmed(server):
    variable = explorer.open(f"{server.url}/a.nc")["v"]
    variable[3], variable.stats()
    write(server.folder / "a.nc", -VALUES)
    assert_same(variable[3], -VALUES[3])
    assert variable.stats().max == -VALUES.min()
    (server.folder / "a.nc").unlink()
    with pytest.raises(explorer.ExplorerError, match="404"):
        variable[3]


@pytest.mark.parametrize("etags", [True, False])
def test_files_that_differ_only_in_their_query_do_not_share_a_cache(server, etags):
    files = {"1": (server.folder / "a.nc").read_bytes()}
    write(server.folder / "a.nc", -VALUES)
    files["2"] = (server.folder / "a.nc").read_bytes()

    def by_query(handler):
        data = files[handler.path[-1]]
        handler.answer(200, {"ETag": '"same"'} if etags else {}, len(data))
        return handler.command == "HEAD" or handler.wfile.write(data)

    server.intercept = by_query
    assert_same(explorer.open(f"{server.url}/get?id=1")["v"][0], VALUES[0])
    assert_same(explorer.open(f"{server.url}/get?id=2")["v"][0], -VALUES[0])


def test_a_remote_file_never_reaches_a_local_one(server):
    inner = str(server.folder / "a.nc")
    with h5py.File(server.folder / "links.h5", "w") as file:
        file["link"] = h5py.ExternalLink(inner, "v")
        file.create_dataset("raw", (4,), "u1", external=[(inner, 0, 4)])
        file["own"] = [1, 2]
        for name, source in {"virtual": (inner, "v"), "indirect": (".", "link")}.items():
            layout = h5py.VirtualLayout(VALUES.shape, "f4")
            layout[:] = h5py.VirtualSource(*source, VALUES.shape)
            file.create_virtual_dataset(name, layout)
    path = server.folder / "links.h5"
    for source in (f"{server.url}/links.h5", path.read_bytes()):
        store = explorer.open(source)
        for name in ("link", "raw", "virtual", "indirect"):
            with pytest.raises(explorer.ExplorerError, match="only a local file"):
                store[name][0]
        assert list(store["own"][:]) == [1, 2]


def test_other_protocols(tmp_path):
    write(tmp_path / "a b.nc")
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.write(tmp_path / "a b.nc", "a.nc")
    for url in (f"zip://a.nc::file://{tmp_path}/b.zip", (tmp_path / "a b.nc").as_uri()):
        assert_same(explorer.open(url)["v"][::9], VALUES[::9])
    with pytest.raises(explorer.ExplorerError, match="protocol is not known"):
        explorer.open("nonsense://a.nc")


def test_s3(tmp_path, monkeypatch, h5nc):
    import s3fs
    from moto.server import ThreadedMotoServer

    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    try:
        options = KEYS | {"endpoint_url": f"http://127.0.0.1:{moto.get_host_and_port()[1]}"}
        bucket = s3fs.S3FileSystem(**options, skip_instance_cache=True)
        bucket.mkdir("data")

        def upload(values):
            write(tmp_path / "a.nc", values)
            bucket.put(str(tmp_path / "a.nc"), "data/a.nc")

        upload(VALUES[:8])
        store = explorer.open("s3://data/a.nc", storage_options=options)
        assert_same(store["v"][:, 3], VALUES[:8, 3])
        assert SECRET not in repr([store, store["v"].encoding, store.file.snapshot().version])
        assert pickle.loads(pickle.dumps(store.file.source)).version() == store.file.source.version()
        upload(-VALUES[:8])
        assert_same(store["v"][:, 3], -VALUES[:8, 3])
        flags = [f"--storage-option={key}={value}" for key, value in options.items()]
        assert json.loads(h5nc("stats", "s3://data/a.nc", "v", "--json", *flags)[1])["count"] == VALUES[:8].size
        with pytest.raises(explorer.ExplorerError, match="no such file"):
            explorer.open("s3://data/absent.nc", storage_options=options)
        with pytest.raises(explorer.ExplorerError, match="403") as caught, monkeypatch.context() as patch:
            patch.setattr("moto.settings.INITIAL_NO_AUTH_ACTION_COUNT", 0)  # From here on, moto checks keys.
            store["v"][0]
        assert SECRET not in str(caught.value)
    finally:
        moto.stop()
