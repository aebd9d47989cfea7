"""OPeNDAP, against pydap's server."""

import pickle
import sys
import threading

import netCDF4
import numpy as np
import pytest
from pydap.handlers.lib import BaseHandler
from pydap.model import BaseType, DatasetType, GridType, SequenceType

import explorer
from explorer.decode import queries
from tests.helpers.dap_server import dap4_application, served

STORED = (np.arange(6 * 500 * 400) % 30011).astype("i2").reshape(6, 500, 400)
PHYSICAL = np.where(STORED == 7, np.nan, STORED * 0.5)
AXES = {"time": np.arange(6.0), "lat": np.linspace(-80, 80, 500), "lon": np.linspace(0, 300, 400)}


@pytest.fixture(scope="module")
def application():
    dataset = DatasetType("a", attributes={"NC_GLOBAL": {"title": "Sea", "_NCProperties": "version=2"}})
    grid = dataset["sst"] = GridType("sst", attributes={"scale_factor": 0.5, "_FillValue": 7})
    grid["sst"] = BaseType("sst", STORED, dims=tuple(AXES))
    for name, values in AXES.items():
        grid[name] = BaseType(name, values, dims=(name,))
    dataset["time"] = BaseType("time", AXES["time"], dims=("time",), units="days since 2000-01-01")
    dataset["names"] = BaseType("names", np.array([b"ab", b"cdefg"]), dims=("site",))
    dataset["depth"] = BaseType("depth", np.array(2.5))
    casts = dataset["casts"] = SequenceType("casts")
    casts["id"] = BaseType("id")
    casts.data = np.array([(1,)], [("id", "i4")])
    return BaseHandler(dataset)


@pytest.fixture
def server(application):
    with served(application) as found:
        yield found


def asked(requests):
    return [each.partition("?")[2] for each in requests if ".dods?sst.sst" in each]


def test_the_variables(server):
    store = explorer.open(f"{server[0]}/dodsC/a.nc")
    assert (store.format, store.attrs["title"]) == ("OPeNDAP (DAP2)", "Sea")
    assert not any(".dods" in each for each in server[1])
    assert (store["names"][...].tolist(), store["depth"][...]) == (["ab", "cdefg"], 2.5)
    assert store["sst"].to_xarray().time[2] == np.datetime64("2000-01-03")
    assert "sequence" in store.file.snapshot().node("/casts").problem
    assert pickle.loads(pickle.dumps(store["sst"]))[1, 2, 3] == PHYSICAL[1, 2, 3]


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        (np.s_[:, 499, 3], ["[0:1:5][499:1:499][3:1:3]"]),
        (np.s_[2, ::100, 10:12], ["[2:1:2][0:100:400][10:1:11]"]),
        (np.s_[[0, 1, 5], 0:300], ["[0:1:5][0:1:299][0:1:399]"]),
    ],
)
def test_only_the_selection_is_asked_for(server, key, expected):
    np.testing.assert_array_equal(explorer.open(f"{server[0]}/dodsC/a.nc")["sst"][key], PHYSICAL[key])
    assert asked(server[1]) == [f"sst.sst{each}" for each in expected]


def test_a_formula_asks_for_a_point_series_at_once(server):
    variable = explorer.open(f"{server[0]}/dodsC/a.nc")["sst"]
    np.testing.assert_array_equal((variable * 2)[:, 9, 3], PHYSICAL[:, 9, 3] * 2)
    assert asked(server[1]) == ["sst.sst[0:1:5][9:1:9][3:1:3]"]


def test_a_large_read_is_split(server, monkeypatch):
    monkeypatch.setattr(queries, "REQUEST_BYTES", 2**21)
    variable = explorer.open(f"{server[0]}/dodsC/a.nc")["sst"]
    assert variable.stats().mean == pytest.approx(np.nanmean(PHYSICAL))
    assert len(asked(server[1])) == 3
    np.testing.assert_array_equal(variable[[0, 1, 5], :, 5:], PHYSICAL[[0, 1, 5], :, 5:])


# The server answers 500 to the bare URL, which is first tried again as a file's.
@pytest.mark.parametrize(
    "form",
    [pytest.param("http://{}/a.nc", marks=pytest.mark.slow), "http://{}/a.nc.html", "http://{}/a.dds", "dap2://{}/a"],
)
def test_urls_as_they_are_pasted(server, form):
    assert explorer.open(form.format(server[0].removeprefix("http://")))["sst"][5, 0, 1] == PHYSICAL[5, 0, 1]


def test_a_constraint_in_the_url_takes_effect(server):
    store = explorer.open(f"{server[0]}/a.nc.dods?sst%5B1:2:5%5D[10:19][7]")
    np.testing.assert_array_equal(store["sst"][1:], PHYSICAL[3::2, 10:20, 7:8])
    np.testing.assert_array_equal(store["lat"][...], AXES["lat"][10:20])
    with pytest.raises(explorer.ExplorerError, match="do not fit"):
        explorer.open(f"{server[0]}/a.nc.dods?sst[0:6]")


def test_rewriting(server, tmp_path, h5nc):
    assert h5nc("rewrite", f"{server[0]}/a.nc.html?sst[0:1]", tmp_path / "a.nc")[0] == 0
    with netCDF4.Dataset(tmp_path / "a.nc") as copy:
        np.testing.assert_array_equal(copy["sst"][:].filled(np.nan), PHYSICAL[:2])
        assert copy.getncattr("hdf5__NCProperties") == "version=2"


def test_a_login_and_a_refusal(application):
    def guarded(environ, start_response):
        if environ.get("HTTP_AUTHORIZATION") != "Basic YTpzZWNyZXQ=":
            start_response("401 Unauthorized", [])
            return []
        if environ["PATH_INFO"].endswith(".dods"):
            start_response("403 Forbidden", [])
            return [b'Error { code = 403; message = "Request too big"; };']
        return application(environ, start_response)

    with served(guarded) as (url, _):
        with pytest.raises(explorer.ExplorerError, match="401"):
            explorer.open(f"{url}/dodsC/a.nc")
        with pytest.raises(explorer.ExplorerError, match="Request too big") as raised:
            explorer.open(url.replace("//", "//a:secret@") + "/dodsC/a.nc")["sst"][0]
        assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    "form", ["dap4://{}/a.h5", "http://{}/a.h5.dmr.html", "http://{}/a.h5#mode=dap4", "http://{}/a"]
)
def test_dap4(form):
    description = """<Dimension name="x" size="3"/><Int64 name="x"><Dim name="/x"/></Int64><Opaque name="blob"/>
        <Group name="g"><Float32 name="v"><Dim name="/x"/><Dim size="2"/>
        <Attribute name="_FillValue" type="Float32"><Value>0.1</Value></Attribute></Float32></Group>"""
    arrays = {"/x": 2**60 + np.arange(3), "/g/v": np.array([[0.1, 2], [3, 4], [5, 6]], "f4")}
    with served(dap4_application(description, arrays)) as (url, _):
        store = explorer.open(form.format(url.removeprefix("http://")))
        np.testing.assert_array_equal(store["g/v"][::2], [[np.nan, 2], [5, 6]])
        np.testing.assert_array_equal(store["g/v"].coords["x"][...], arrays["/x"])
        assert "Opaque" in store.file.snapshot().node("/blob").problem


def test_the_missing_extra_is_named(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "pydap", None)
    with pytest.raises(explorer.ExplorerError, match=r"pip install 'h5nc-explorer\[dap\]'"):
        explorer.open(f"{server[0]}/dodsC/a.nc")


@pytest.mark.parametrize("work", [lambda v, job: v.read(0, job=job), lambda v, job: (v * 2).stats(job=job)])
def test_cancelling_does_not_wait_for_the_server(application, monkeypatch, work):
    monkeypatch.setattr(queries, "REQUEST_BYTES", 2**21)
    job, released, answered = explorer.Job(), threading.Event(), []

    def stalling(environ, start_response):
        if environ["QUERY_STRING"].startswith("sst"):
            job.cancel()
            answered.append(released.wait(20))
        return application(environ, start_response)

    with served(stalling) as (url, _):
        variable = explorer.open(f"{url}/dodsC/a.nc")["sst"]
        with pytest.raises(explorer.CancelledError):
            work(variable, job)
        assert not answered
        released.set()
        assert variable[0, 0, 1] == PHYSICAL[0, 0, 1]


def test_a_sequence_is_no_fault(server, h5nc):
    status, output, _ = h5nc("check", f"{server[0]}/dodsC/a.nc")
    assert status == 0 and b"/casts: advice unchecked" in output
