"""environment.yml asks conda-forge for what pyproject.toml asks for."""

import re
import tomllib
from pathlib import Path

TOP = Path(__file__).parents[1]
PYPI_NAMES = {"matplotlib-base": "matplotlib", "python-eccodes": "eccodes"}


def test_it_has_the_projects_bounds():
    project = tomllib.loads((TOP / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = (project["optional-dependencies"][name] for name in ("fast", "zarr", "grib", "hdf4", "dap"))
    wanted = {f"python{project['requires-python']}"}.union(project["dependencies"], *extras)
    listed = re.findall(r"^  - ([\w-]+)(>=\S+)", (TOP / "environment.yml").read_text(encoding="utf-8"), re.MULTILINE)
    assert {PYPI_NAMES.get(name, name) + bounds for name, bounds in listed} == wanted
