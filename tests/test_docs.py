"""The Python in the docs runs, and their links lead somewhere."""

import importlib
import re
import shutil
from pathlib import Path

import nbformat
import pytest

from tests.helpers import doc_snippets
from tests.helpers.cards import card  # noqa: F401
from tools import make_api_docs

TOP = Path(__file__).parents[1]
PAGES = {
    path.relative_to(TOP).as_posix(): path.read_text(encoding="utf-8")
    for path in sorted([*TOP.glob("*.md"), *TOP.glob("docs/**/*.md")])
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    doc_snippets.write_files(folder := tmp_path_factory.mktemp("docs"))
    return folder


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if doc_snippets.snippets_in(text)])
def test_the_snippets_run(request, files, tmp_path, page):
    if any(re.search("cupy|[\"']gpu[\"']", each.code) for each in doc_snippets.snippets_in(PAGES[page])):
        request.getfixturevalue("card")
        importlib.import_module("cupy").__version__ = "14"  # xarray parses it, and the stand-in's is a word.
    doc_snippets.run(PAGES[page], page, shutil.copytree(files, tmp_path / "files"))


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("```python\nx = 0\n```\n- A list:\n\n  ```python\n  1 / x\n  ```", ZeroDivisionError),
        ("```pycon\n>>> 1 + 1\n3\n```", AssertionError),
    ],
    ids=["python", "pycon"],
)
def test_a_wrong_snippet_is_noticed(tmp_path, text, error):
    with pytest.raises(error):
        doc_snippets.run(text, "page.md", tmp_path)


@pytest.fixture(scope="module")
def public():
    return make_api_docs.public_objects()


def test_the_api_reference_is_up_to_date(public):
    """The docstrings' examples are on that page, so they run with its snippets."""
    assert make_api_docs.page(public) == PAGES["docs/api.md"], "run `python -m tools.make_api_docs`"


def test_public_docstrings_give_each_parameter(public):
    objects = [each for section in public.values() for each in section.values()]
    assert [each.path for each in objects if not each.docstring] == []
    for function in (function for each in objects for function in make_api_docs.functions_of(each)):
        sections = [each for each in function.docstring.parsed if each.kind.value == "parameters"]
        described = [parameter.name.lstrip("*") for each in sections for parameter in each.value]
        assert described == [each.name for each in function.parameters if each.name != "self"], function.path


def test_the_training_notebook_fits_its_model(tmp_path, monkeypatch, capsys):
    """The other notebooks show the app, so they run in JupyterLab, in tests/hosts/jupyter."""
    monkeypatch.chdir(tmp_path)
    cells = nbformat.read(TOP / "examples/training.ipynb", 4).cells
    exec("\n".join(cell.source for cell in cells if cell.cell_type == "code"), {})
    error, spread = map(float, re.findall(r"([\d.]+) K", capsys.readouterr().out))
    assert error < spread / 2


def anchors_in(text):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", text, flags=re.DOTALL), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"(?s)```.*?```", "", PAGES[page])):
        target = (TOP / page).parent / file if file else TOP / page
        assert target.exists()
        assert not anchor or anchor in anchors_in(target.read_text(encoding="utf-8"))


def test_the_readme_lists_every_page():
    assert [page for page in PAGES if page.startswith("docs/") and f"]({page})" not in PAGES["README.md"]] == []
