"""Writes docs/api.md from the docstrings:  python -m tools.make_api_docs

Docstrings have Google-style sections. tests/test_docs.py runs their examples, and fails if the page is out of date.
"""

import logging
from pathlib import Path

import griffe

TOP = Path(__file__).resolve().parents[1]
PAGE = TOP / "docs" / "api.md"

SECTIONS = {
    "Files and variables": ["explorer.open", "explorer.Store", "explorer.Group", "explorer.Variable", "explorer"],
    "Explaining storage": ["explorer.api.explain"],
    "Formats": ["explorer.formats"],
    "Training": ["explorer.training"],
    "The app": ["explorer.hosts.notebook.App", "explorer.views.view.View", "explorer.hosts.demo.write_demo"],
    "Panel components": [
        "explorer.ui.browser.StoreBrowser",
        "explorer.ui.viewer.ArrayViewer",
        "explorer.ui.inspector.EncodingInspector",
    ],
}
"""A module stands for its `__all__`, or else for its own public functions. A name keeps its first place."""

INTRODUCTION = """\
# API reference

`python -m tools.make_api_docs` writes this page from the docstrings. The [glossary](glossary.md) explains its terms.
Every example starts from these names:

```python
import numpy as np

import explorer
from explorer import formats, training
from explorer.api import explain
from explorer.hosts.demo import write_demo

write_demo()
store = explorer.open("climate.nc")
t2m = store["t2m"]
```
"""


def public_objects():
    """For each section, its classes and functions by the paths that they are imported from."""
    logging.getLogger("griffe").setLevel(logging.ERROR)  # It warns of each parameter that has no type.
    package = griffe.load("explorer", search_paths=[TOP], docstring_parser="google", allow_inspection=False)
    everything = package.modules_collection
    sections = {
        title: {name: each for path in paths for name, each in _exported(path, everything[path])}
        for title, paths in SECTIONS.items()
    }
    listed = [each for objects in sections.values() for each in objects.values()]
    returned = {path for each in listed for function in functions_of(each) for path in _classes_in(function.returns)}
    results = [everything[path] for path in returned]
    results = {each.name: _target(each) for each in results if each.is_class and "dataclass" in each.labels}
    return sections | {"Results": {name: each for name, each in sorted(results.items()) if each not in listed}}


def functions_of(found):
    """The function itself, or the public methods of a class."""
    return [found] if found.is_function else [each for each in members_of(found) if each.is_function]


def members_of(found):
    """A component's own members serve its script, so they are left out. So are methods with no docstring."""
    if found.path.startswith("explorer.ui."):
        return []
    # A variable's methods are spread over its bases, one for each subject.
    bases = [base for base in found.mro() if base.name != "Node"] if found.name == "Variable" else []
    return [
        each
        for owner in (found, *bases)
        for name, each in owner.members.items()
        if not each.is_alias
        and (not name.startswith("_") or name == "__getitem__")
        and (each.docstring or ("dataclass" in found.labels and each.labels & {"instance-attribute", "property"}))
    ]


def _exported(path, found):
    if not found.is_module:
        return [(path, _target(found))]
    own = [name for name, each in found.members.items() if not each.is_alias and not name.startswith("_")]
    chosen = [(f"{path}.{name}", _target(found[name])) for name in found.exports or own]
    chosen = [(name, each) for name, each in chosen if each.is_function or each.is_class]
    return sorted(chosen, key=lambda pair: (pair[1].is_class, pair[0].endswith(("Error", "Warning"))))


def _target(found):
    return found.final_target if found.is_alias else found


def _classes_in(annotation):
    if isinstance(annotation, griffe.ExprName | griffe.ExprAttribute):
        return [path] if (path := annotation.canonical_path).startswith("explorer.") else []
    parts = annotation.iterate(flat=False) if isinstance(annotation, griffe.Expr) else ()
    return [path for part in parts for path in _classes_in(part)]


def _table(title, meanings):
    rows = [(f"`{name}`", " ".join(meaning.replace("|", "\\|").split())) for name, meaning in meanings.items()]
    return "\n".join([f"| {title} | Meaning |", "|---|---|", *(f"| {name} | {meaning} |" for name, meaning in rows)])


def _signature(function):
    words = []
    for each in function.parameters:
        stars = {"variadic positional": "*", "variadic keyword": "**"}.get(each.kind.value, "")
        if each.kind.value == "keyword-only" and not any(word.startswith("*") for word in words):
            words.append("*")
        if each.name != "self":
            words.append(stars + each.name if stars or each.default is None else f"{each.name}={each.default}")
    return f"({', '.join(words)})"


def _sections(found):
    options = {"returns_multiple_items": False, "returns_named_value": False}
    return found.docstring.parse(**options) if found.docstring else []


def _paragraphs(found):
    """A docstring as Markdown, without its attributes."""
    for section in _sections(found):
        match section.kind.value:
            case "text":
                yield section.value
            case "parameters":
                yield _table("Parameter", {each.name: each.description for each in section.value})
            case "returns":
                yield f"**Returns:** {section.value[0].description}"
            case "raises":
                yield from (f"**Raises** `{each.annotation}`: {each.description}" for each in section.value)
            case "admonition" if section.value.kind == "example":
                code = section.value.contents
                yield f"```{'pycon' if code.startswith('>>>') else 'python'}\n{code}\n```"
            case other if other != "attributes":
                raise ValueError(f"{found.path} may have only the sections Args, Attributes, Returns, Raises, Example")


def _entry(name, found, level):
    """An attribute whose docstring is one paragraph is a row of its class's table. Other members get a heading."""
    yield f"{'#' * level} `{name}`"
    if found.is_function:
        yield f"`{found.name}{_signature(found)}`"
    elif found.is_class and found.bases and not found.path.startswith(("explorer.ui.", "explorer.hosts.")):
        yield f"A subclass of {' and '.join(f'`{base}`' for base in found.bases)}."
    yield from _paragraphs(found)
    listed = [each for section in _sections(found) if section.kind.value == "attributes" for each in section.value]
    rows, entries = {each.name: each.description for each in listed}, []
    for member in members_of(found) if found.is_class else ():
        text = member.docstring.value if member.docstring else ""
        if member.is_function or "\n\n" in text:
            entries += _entry(f"{found.name}.{member.name}", member, level + 1)
        else:
            rows.setdefault(member.name, text)
    if rows:
        yield _table("Attribute", rows)
    yield from entries


def page(sections):
    parts = [INTRODUCTION.strip()]
    for title, objects in sections.items():
        parts += [f"## {title}", *(part for name, each in objects.items() for part in _entry(name, each, 3))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(public_objects()), encoding="utf-8")
