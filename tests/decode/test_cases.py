"""The labelled checks in ../shared/cases, through Python and through the commands."""

import json

import pytest

import explorer
from tests.helpers.public_files import CHECKS, as_lists

each_check = pytest.mark.parametrize("check", CHECKS, ids=lambda check: check["file"] + check["path"])


@each_check
def test_in_python(shared, check):
    path = shared / "cases" / check["file"]
    if "error" in check:
        with pytest.raises(explorer.ExplorerError, match=check["error"]):
            explorer.open(path)[check["path"]][...]
        return
    node = explorer.open(path)[check["path"]]
    if "children" in check:
        assert sorted(node.children) == sorted(check["children"])
    else:
        assert as_lists(node[...]) == check["values"]
        assert list(node.dims) == check.get("dims", list(node.dims))
    assert {name: node.attrs[name] for name in check.get("attrs", {})} == check.get("attrs", {})


@each_check
def test_on_the_command_line(shared, h5nc, check):
    path = shared / "cases" / check["file"]
    if "children" not in check:
        status, output, errors = h5nc("export", path, check["path"], "--format", "json")
        if "error" in check:
            assert (status, output, errors.count("\n")) == (2, b"", 1)
            assert check["error"] in errors
            return
        assert json.loads(output) == check["values"]
    info = json.loads(h5nc("info", path, check["path"], "--json")[1])
    assert sorted(info.get("children", [])) == sorted(check.get("children", []))
    assert info.get("dims") == check.get("dims", info.get("dims"))
    assert {name: info["attrs"][name] for name in check.get("attrs", {})} == check.get("attrs", {})
