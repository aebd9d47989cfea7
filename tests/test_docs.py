"""The docs' examples run, and their links lead somewhere."""

import re
import shutil
from pathlib import Path

import pytest

from explorer.hosts.demo import write_demo

TOP = Path(__file__).parents[1]
PAGES = [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))]


@pytest.mark.parametrize("name", ["README.md", "docs/python.md", "docs/app.md"])
def test_the_examples_run(tmp_path, monkeypatch, name):
    shutil.copy(write_demo(tmp_path)[0], tmp_path / "era5.nc")
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (TOP / name).read_text(encoding="utf-8"), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
