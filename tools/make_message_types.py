"""Writes the TypeScript twins of the types in explorer/ui/messages.py.

Usage: python tools/make_message_types.py
"""

import ast
import itertools
import json
from collections.abc import Iterator
from pathlib import Path

UI = Path(__file__).resolve().parents[1] / "explorer" / "ui"
SOURCE, TARGET = UI / "messages.py", UI / "static" / "messages.d.ts"
HEADER = "// Generated from messages.py by tools/make_message_types.py. Do not edit.\n"
BUILT_IN = {
    "str": "string",
    "int": "number",
    "float": "number",
    "bool": "boolean",
    "bytes": "ArrayBuffer",
    "object": "unknown",
}


def typescript(source: str) -> str:
    """Translates a module's TypedDicts and type aliases, with their docstrings."""
    declarations = [HEADER]
    for node, doc in _documented(ast.parse(source).body):
        match node:
            case ast.ClassDef():
                declarations.append(_comment(ast.get_docstring(node)) + _interface(node))
            case ast.AnnAssign(ast.Name(name), ast.Name("TypeAlias"), value):
                declarations.append(f"{_comment(doc)}export type {name} = {_type(value)};\n")
    return "\n".join(declarations)


def _documented(body: list[ast.stmt]) -> Iterator[tuple[ast.stmt, str | None]]:
    """Yields each statement with the string that follows it, if one does."""
    for node, following in itertools.pairwise([*body, None]):
        match following:
            case ast.Expr(ast.Constant(str(doc))):
                yield node, doc
            case _:
                yield node, None


def _comment(doc: str | None, indent: str = "") -> str:
    return f"{indent}/** {' '.join(doc.split())} */\n" if doc else ""


def _interface(node: ast.ClassDef) -> str:
    bases = [name for name in map(ast.unparse, node.bases) if name != "TypedDict"]
    extends = f" extends {', '.join(bases)}" if bases else ""
    usual_mark = "?" if "total=False" in map(ast.unparse, node.keywords) else ""
    fields = []
    for field, doc in _documented(node.body):
        match field:
            case ast.AnnAssign(ast.Name(name), ast.Subscript(ast.Name("NotRequired"), annotation)):
                mark = "?"
            case ast.AnnAssign(ast.Name(name), annotation):
                mark = usual_mark
            case _:
                continue
        fields.append(f"{_comment(doc, '  ')}  {name}{mark}: {_type(annotation)};\n")
    return f"export interface {node.name}{extends} {{\n{''.join(fields)}}}\n"


def _type(node: ast.expr) -> str:
    match node:
        case ast.Name(name):
            return BUILT_IN.get(name, name)
        case ast.Constant(value):
            return json.dumps(value)
        case ast.BinOp(left, ast.BitOr(), right):
            return f"{_type(left)} | {_type(right)}"
        case ast.Subscript(ast.Name("Literal"), values):
            return " | ".join(map(_type, values.elts if isinstance(values, ast.Tuple) else [values]))
        case ast.Subscript(ast.Name("Annotated"), ast.Tuple([_, ast.Constant(str(given))])):
            return given
        case ast.Subscript(ast.Name("list" | "Sequence"), item):
            return f"Array<{_type(item)}>"
        case ast.Subscript(ast.Name("tuple"), ast.Tuple(items)):
            return f"[{', '.join(map(_type, items))}]"
        case ast.Subscript(ast.Name("dict" | "Mapping"), ast.Tuple([key, value])):
            return f"Record<{_type(key)}, {_type(value)}>"
    raise ValueError(f"line {node.lineno}: {ast.unparse(node)} has no twin in TypeScript")


if __name__ == "__main__":
    TARGET.write_text(typescript(SOURCE.read_text(encoding="utf-8")), encoding="utf-8")
