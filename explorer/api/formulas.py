"""Formulas as text. They come in other people's links, so each part is looked up in a table, and nothing is run."""

import ast
import math
import operator
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from explorer.api.arithmetic import MOST_DIFFERENCES, DateFields
from explorer.api.assembled import ArrayGroup
from explorer.api.nodes import Group, Node
from explorer.api.variable import Variable
from explorer.conventions.assembled import assembly_of
from explorer.errors import CancelledError, ExplorerError, FileChangedError, FormulaError, NodeNotFoundError
from explorer.store.file import Snapshot
from explorer.store.model import join
from explorer.wording import nearest_name

MOST_CHARACTERS = 2000
MOST_DEPTH = 64
MOST_FILES = 16
MOST_NESTED_ANOMALIES = 8
"""An anomaly or a difference uses its variable twice, so each further level doubles the work."""
MOST_CELLS = 2**31
"""No step may give more cells than this, unless a variable that the formula names has as many."""

UFUNCS: dict[str, np.ufunc] = {
    name: each
    for name, each in vars(np).items()
    if isinstance(each, np.ufunc) and each.nout == 1 and not each.signature and name not in ("isnat", "ldexp")
}
FUNCTIONS = (*sorted(UFUNCS), "where", "clip", "slice", "var", "file")
CONSTANTS = {"pi": math.pi, "e": math.e, "nan": math.nan, "inf": math.inf}
METHODS = (
    *("sel", "isel", "where", "fillna", "isnull", "notnull", "isin", "flag", "clip", "astype"),
    *("to_units", "assign_attrs", "rename", "round", "diff", "with_grid", "by_feature"),
    *("mean", "sum", "min", "max", "std", "var", "count", "median", "quantile", "idxmin", "idxmax"),
    *("groupby", "resample", "rolling", "area_mean", "anomaly", "trend"),
)
ATTRIBUTES = ("raw", "coords", "dt")
"""With FUNCTIONS, CONSTANTS and METHODS, these are all the names that a formula may use besides a file's own."""
_WITH_UNITS = re.compile(r"\b\d[\d.]* (°|[^\W\d])$")

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_REFUSED_OPTIONS = ("out", "axis", "job")
"""With these a method would read values at once."""
_PLAIN_PATH = re.compile(r"[\w/]+")
_Number = int | float | complex


def is_formula(snapshot: Snapshot, text: str) -> bool:
    """A path that exists wins. So does what can only be meant as a path, whose error then suggests another."""
    if text.startswith("/") or not text.strip():
        return False
    if len(text) > MOST_CHARACTERS:
        return True

    def kind_at(path: str) -> str:
        try:
            return snapshot.node(join("/", path)).kind
        except NodeNotFoundError:
            return ""

    if "\0" not in text and kind_at(text):
        return False
    first = text.partition("/")[0]
    kind = kind_at(first) if first != text and "\0" not in first else ""
    if kind == "group" and _is_matrix(snapshot, first):
        # Its members have plain names, so `X/2` and `X/X.sum("var")` divide it.
        rest = text.partition("/")[2]
        return not _PLAIN_PATH.fullmatch(rest) or rest[0].isdigit() or bool(kind_at(rest))
    return kind != "group" and not (_PLAIN_PATH.fullmatch(text) and kind != "variable" and not first.isdigit())


def _is_matrix(snapshot: Snapshot, name: str) -> bool:
    found = assembly_of(snapshot, snapshot.node(join("/", name)))
    return bool(found and not found.chunks.info.dtype.names)


def parse(text: str) -> ast.expr:
    """Checks the syntax and the limits. It opens nothing."""
    if not isinstance(text, str):
        raise FormulaError(f"a formula is text, not {text!r:.60}")
    if len(text) > MOST_CHARACTERS:
        raise FormulaError(f"the formula has {len(text):,} characters, over the limit of {MOST_CHARACTERS:,}")
    line = _one_line(text)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(line, mode="eval").body
    except SyntaxError as error:
        reason = error.msg.partition(". ")[0].partition(" (")[0] if line else "the formula is empty"
        column = (error.offset or len(line) + 1) - 1
        if reason.startswith("leading zeros"):
            reason = "a number cannot begin with 0; write a date in quotes, as in '2007-07'"
        elif line[column : column + 1] == ":":
            reason += "; write a range as slice(from, to)"
        elif _WITH_UNITS.search(line[: column + 1]):
            reason += "; a number takes no units, so convert the variable, as in x.to_units('degC')"
        raise _mistake(line, column, reason) from None
    except (ValueError, RecursionError, MemoryError):
        raise FormulaError("the formula is nested too deeply, or has characters that are not text") from None
    level: list[ast.AST] = [tree]
    for _ in range(MOST_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise FormulaError(f"the formula is nested over {MOST_DEPTH} deep")
    if len(files_in(tree)) > MOST_FILES:
        raise FormulaError(f"the formula names over {MOST_FILES} files")
    if _nested_anomalies(tree) > MOST_NESTED_ANOMALIES:
        raise FormulaError(
            f"the formula has over {MOST_NESTED_ANOMALIES} anomalies of anomalies, or differences of differences"
        )
    return tree


def _nested_anomalies(node: ast.AST) -> int:
    inner = max(map(_nested_anomalies, ast.iter_child_nodes(node)), default=0)
    match node:
        case ast.Call(ast.Attribute(_, "diff"), arguments, options):
            has_order = len(arguments) > 1 or any(each.arg == "n" for each in options)
            return inner + (MOST_DIFFERENCES if has_order else 1)
        case ast.Attribute(_, "anomaly"):
            return inner + 1
    return inner


def with_files_renamed(text: str, names: Mapping[str, str]) -> str:
    """The same formula, with other names for the files that it opens."""
    tree = parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and (name := _file_name(node)):
            node.args = [ast.Constant(names.get(name, name))]
    return text if files_in(tree) == files_in(parse(text)) else ast.unparse(tree)


def files_in(tree: ast.expr) -> list[str]:
    """The names of the other files that a formula uses."""
    return list(dict.fromkeys(name for node in ast.walk(tree) if (name := _file_name(node))))


def evaluate(text: str, root: Group, open_file: Callable[[str], Group], raw: bool = False) -> Variable:
    """The lazy variable that a formula stands for. It reads coordinates at most."""
    tree = parse(text)
    evaluator = _Evaluator(_one_line(text), root, open_file, raw)
    found = evaluator.value(tree)
    if not isinstance(found, Variable):
        hint = "; end it with a method such as .mean()" if _is_grouped(found) else ""
        raise FormulaError(f"the formula {_one_line(text)!r:.80} gives no variable{hint}")
    return found if raw else found._written_as(_one_line(text))


class _Evaluator:
    def __init__(self, line: str, root: Group, open_file: Callable[[str], Group], raw: bool) -> None:
        self._line, self._root, self._open_file, self._raw = line, root, open_file, raw
        self._files: dict[str, Group] = {}
        self._most_cells = MOST_CELLS

    def value(self, node: ast.expr) -> Any:
        try:
            found = self._value(node)
            if isinstance(found, Variable) and not found.is_computed:
                self._most_cells = max(self._most_cells, found.size)
            elif isinstance(found, Variable) and found.size > self._most_cells:
                raise ExplorerError(f"it would have {found.size:,} cells, over the limit of {self._most_cells:,}")
            return found
        except (FormulaError, CancelledError, FileChangedError):
            raise
        # The methods take whatever the text gives them, so a wrong argument can show as any of these.
        except (ExplorerError, TypeError, ValueError, ArithmeticError, LookupError, AttributeError) as error:
            raise _mistake(self._line, self._column(node), str(error)) from None

    def _column(self, node: ast.expr) -> int:
        """A method's mistakes are those of its name, and an operator's those of its right side."""
        node = node.func if isinstance(node, ast.Call) else node.right if isinstance(node, ast.BinOp) else node
        is_method = isinstance(node, ast.Attribute)
        before = self._line.encode()[: node.end_col_offset if is_method else node.col_offset].decode(errors="ignore")
        return len(before) - (len(node.attr) if isinstance(node, ast.Attribute) else 0)

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value) if value is None or value is Ellipsis or isinstance(value, _Number | str):
                return value
            case ast.Name(name):
                return self._member(self._root, name, CONSTANTS)
            case ast.List(items) | ast.Tuple(items):
                values = [self._plain(each) for each in items]
                return values if isinstance(node, ast.List) else tuple(values)
            case ast.Dict(keys, items) if all(isinstance(key, ast.Constant) and type(key.value) is str for key in keys):
                return {self.value(key): self._plain(each) for key, each in zip(keys, items, strict=True) if key}
            case ast.Slice(lower, upper, step):
                return slice(*(each and self._plain(each) for each in (lower, upper, step)))
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return _operate(sign, self.value(operand))
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _operate(sign, self.value(left), self.value(right))
            case ast.Compare(left, signs, others) if all(type(sign) in _OPERATORS for sign in signs):
                if len(signs) > 2:
                    raise ExplorerError("a comparison has at most three sides")
                if len(signs) == 2 and self._is_bare_logic(others[0]):
                    raise ExplorerError("& and | bind first, so put brackets around each comparison: (a > 0) & (b < 1)")
                sides = [self.value(each) for each in (left, *others)]
                first, *rest = map(_operate, signs, sides, sides[1:])
                return _operate(ast.BitAnd(), first, rest[0]) if rest else first
            case ast.Attribute(owner, name):
                return self._attribute(self.value(owner), name)
            case ast.Subscript(owner, key):
                return self._item(self.value(owner), self._plain(key))
            case ast.Call():
                return self._call(node)
            case ast.BoolOp() | ast.UnaryOp():
                raise ExplorerError("write & for and, | for or, and ~ for not, with brackets around comparisons")
        raise ExplorerError("a formula cannot have this")

    def _is_bare_logic(self, node: ast.expr) -> bool:
        """Python reads `a > 0 & b < 1` as `a > (0 & b) < 1`, which nobody means."""
        is_logic = isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd | ast.BitOr | ast.BitXor)
        return is_logic and not self._line.encode()[: node.col_offset].rstrip().endswith(b"(")

    def _plain(self, node: ast.expr) -> Any:
        """What stands in a list, an index or an option. A variable there would be read whole."""
        if isinstance(found := self.value(node), Node) or _is_grouped(found):
            raise _mistake(self._line, self._column(node), "a number or text is needed here")
        return found

    def _member(self, group: Group, name: str, otherwise: dict[str, Any] | None = None) -> Any:
        if _holds(group, name):
            node = group[name]
            return node.raw if self._raw and isinstance(node, Variable) else node
        if name in (otherwise or {}):
            return CONSTANTS[name]
        if name in FUNCTIONS:
            raise ExplorerError(f"{name} is a function; write {name}(...)")
        if "/" in name:
            return group[name]
        raise ExplorerError(f"there is no variable {name!r:.60}; {nearest_name(name, group.children[:2000])}")

    def _attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Group) and (_holds(owner, name) or not isinstance(owner, Variable)):
            return self._member(owner, name)
        if isinstance(owner, Variable) and name in ATTRIBUTES:
            return _Coords(owner) if name == "coords" else getattr(owner, name)
        if isinstance(owner, DateFields) and not name.startswith("_"):
            return getattr(owner, name)
        if isinstance(owner, Variable) and name in (coords := owner.coords):
            return coords[name]
        if isinstance(owner, Variable) and owner._has_column(name):
            return owner[name]
        if name in METHODS:
            raise ExplorerError(f"{name} is a method; write {name}(...)")
        known = (*ATTRIBUTES, *owner.coords) if isinstance(owner, Variable) else ()
        raise ExplorerError(f"it has no {name!r:.60}; {nearest_name(name, known)}")

    def _item(self, owner: Any, key: Any) -> Any:
        if isinstance(owner, Group | _Coords) and isinstance(key, str):
            return self._member(owner, key) if isinstance(owner, Group) else owner.named(key)
        if isinstance(owner, Variable):
            return owner[key] if isinstance(key, str) and owner._has_column(key) else owner._indexed(key)
        raise ExplorerError("a variable takes an index, and a file or a group takes a name")

    def _call(self, node: ast.Call) -> Any:
        if name := _file_name(node):
            if name not in self._files:
                self._files[name] = self._open_file(name)
            return self._files[name]
        match node.func:
            case ast.Name(name) | ast.Attribute(ast.Name("np"), name) if (
                isinstance(node.func, ast.Name) or "np" not in self._root
            ):
                function = self._function(name)
            case ast.Attribute(owner, name):
                function = _method(self.value(owner), name)
            case _:
                raise ExplorerError("only functions and methods can be called")
        if any(each.arg is None or each.arg in _REFUSED_OPTIONS for each in node.keywords):
            raise ExplorerError(f"{name} takes no **, {' or '.join(_REFUSED_OPTIONS)} in a formula")
        read = self.value if name in (*UFUNCS, "where", "fillna", "clip", "with_grid") else self._plain
        return function(*map(read, node.args), **{str(each.arg): read(each.value) for each in node.keywords})

    def _function(self, name: str) -> Callable[..., Any]:
        if name not in FUNCTIONS:
            hint = f"it is a method, as in x.{name}(...)" if name in METHODS else nearest_name(name, FUNCTIONS)
            raise ExplorerError(f"there is no function {name!r:.60}; {hint}")
        if name == "file":
            raise ExplorerError("file takes one name in quotes, as in file('other.nc').tas")

        def var(path: str) -> Any:
            return self._item(self._root, path)

        def ufunc(*operands: Any) -> Any:
            if len(operands) != UFUNCS[name].nin or not all(isinstance(each, _Number | Variable) for each in operands):
                raise ExplorerError(
                    f"{name} takes {'one variable or number' if UFUNCS[name].nin == 1 else 'two variables or numbers'}"
                )
            if any(isinstance(each, Variable) for each in operands):
                return UFUNCS[name](*operands)
            with np.errstate(all="ignore"):
                return UFUNCS[name](*(float(each) if type(each) is int else each for each in operands)).item()

        ufunc.__qualname__, var.__qualname__ = name, "var"
        others: dict[str, Callable[..., Any]] = {"where": _where, "clip": _clip, "slice": slice, "var": var}
        return others.get(name, ufunc)


class _Coords:
    def __init__(self, owner: Variable) -> None:
        self._coords = owner.coords

    def named(self, name: str) -> Variable:
        if name not in self._coords:
            raise ExplorerError(f"it has no coordinate {name!r:.60}; {nearest_name(name, self._coords)}")
        return self._coords[name]


def _method(owner: Any, name: str) -> Callable[..., Any]:
    known = (
        [each for each in METHODS if hasattr(owner, each)] if isinstance(owner, Variable) or _is_grouped(owner) else []
    )
    if name not in known:
        longer = [f"did you mean {each}?" for each in known if each.startswith(f"{name}_")]
        hint = f"it is a function, as in {name}(x)" if name in UFUNCS else next(iter(longer), nearest_name(name, known))
        raise ExplorerError(f"it has no method {name!r:.60}; {hint}")
    return getattr(owner, name)


def _holds(group: Group, name: str) -> bool:
    return name in group or (isinstance(group, ArrayGroup) and group._has_column(name))


def _is_grouped(value: Any) -> bool:
    """Whether it is what `groupby`, `resample` or `rolling` gives."""
    return type(value).__module__.startswith("explorer.") and not isinstance(value, Node | _Coords | DateFields)


def _operate(sign: ast.AST, *operands: Any) -> Any:
    function = _OPERATORS[type(sign)]
    if all(isinstance(each, _Number) for each in operands):
        if isinstance(sign, ast.Pow | ast.LShift) and abs(operands[1]) > 64:
            operands = (float(operands[0]), operands[1])
        found = not operands[0] if isinstance(sign, ast.Invert) and type(operands[0]) is bool else function(*operands)
        return float(found) if isinstance(found, int) and abs(found) >= 2**64 else found
    is_lazy = [isinstance(each, Variable) or _is_grouped(each) for each in operands]
    allowed = _Number | str if isinstance(sign, ast.cmpop) else _Number
    if not (
        any(is_lazy) and all(lazy or isinstance(each, allowed) for each, lazy in zip(operands, is_lazy, strict=True))
    ):
        hint = "; name a variable in a group as group.name" if any(isinstance(each, Group) for each in operands) else ""
        raise ExplorerError(f"an operator takes variables and numbers{hint}")
    return function(*operands)


def _where(cond: Any, x: Any, y: Any) -> Variable:
    if not isinstance(cond, Variable):
        raise ExplorerError("the condition of where must be a variable, such as qc == 0")
    return cond._choose(x, y)


def _clip(x: Any, min: Any = None, max: Any = None) -> Variable:
    if not isinstance(x, Variable):
        raise ExplorerError("clip takes a variable first")
    return x.clip(min, max)


def _file_name(node: ast.AST) -> str:
    match node:
        case ast.Call(ast.Name("file"), [ast.Constant(str(name))], []):
            return name
    return ""


def _one_line(text: str) -> str:
    return " ".join(text.strip().splitlines())


def _mistake(line: str, column: int, reason: str) -> FormulaError:
    rest = line[column : column + 24]
    place = f"at character {column + 1}, {rest!r}" if rest else "at its end"
    error = FormulaError(f"in the formula {place}: {' '.join(reason.split())}")
    error.column = column
    return error
