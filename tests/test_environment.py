"""environment.yml, and the checks of the optional packages, ask for what pyproject.toml asks for."""

import re
import tomllib
from importlib import metadata
from pathlib import Path

import pytest

import explorer
from explorer.store import extras

TOP = Path(__file__).parents[1]
PROJECT = tomllib.loads((TOP / "pyproject.toml").read_text(encoding="utf-8"))["project"]
PYPI_NAMES = {"matplotlib-base": "matplotlib", "python-eccodes": "eccodes"}


def test_conda_has_the_projects_bounds():
    optional = (PROJECT["optional-dependencies"][name] for name in extras.LOWEST)
    wanted = {f"python{PROJECT['requires-python']}"}.union(PROJECT["dependencies"], *optional)
    listed = re.findall(r"^  - ([\w-]+)(>=\S+)", (TOP / "environment.yml").read_text(encoding="utf-8"), re.MULTILINE)
    assert {PYPI_NAMES.get(name, name) + bounds for name, bounds in listed} == wanted


def test_the_checks_have_the_projects_bounds():
    for extra, packages in extras.LOWEST.items():
        assert [f"{name}>={lowest}" for name, lowest in packages.items()] == PROJECT["optional-dependencies"][extra]


def test_an_old_release_is_named_until_it_is_upgraded(tmp_path, monkeypatch):
    (tmp_path / ".zgroup").write_text('{"zarr_format": 2}')
    monkeypatch.setattr(extras, "_met", set())
    with monkeypatch.context() as old:
        old.setattr(metadata, "version", {"zarr": "2.18.4"}.get)
        with pytest.raises(explorer.ExplorerError, match=r"zarr 3.1.3 or later, not 2.18.4 \(pip install .*\[zarr\]"):
            explorer.open(tmp_path)
    explorer.open(tmp_path).close()
