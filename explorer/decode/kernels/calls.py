"""The kernels on NumPy arrays. Each gives False or None if it cannot be used, and the caller then uses NumPy."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.decode.buffers import address
from explorer.decode.kernels.library import library

if TYPE_CHECKING:
    from explorer.decode.recipe import Recipe

_FEW_CELLS, _FEW_UNPACKED_CELLS = 2**12, 2**16
"""For fewer cells, NumPy takes less time than preparing a kernel's arguments does."""
_RUN = 2**12
_SMALL_CHUNK_BYTES = 2**16


def inflate(stored: Sequence[Any], rows: np.ndarray) -> bool:
    """Many small zlib streams without a return to Python between them. True if each has filled its row."""
    if not (kernel := library.functions.get("inflate")) or rows.strides[1] != 1 or rows.shape[1] > _SMALL_CHUNK_BYTES:
        return False
    joined, sizes = np.frombuffer(b"".join(stored), np.uint8), np.fromiter(map(len, stored), np.int64, len(rows))
    starts = sizes.cumsum() - sizes + address(joined)
    done = kernel(address(starts), address(sizes), len(rows), address(rows), rows.strides[0], rows.shape[1])
    return done == len(rows)


def can_unshuffle(width: int, out: np.ndarray) -> bool:
    return bool(library.functions) and width in (2, 4) and not out.shape[1] % width and out.flags.c_contiguous


def unshuffle(planes: np.ndarray, width: int, out: np.ndarray) -> None:
    """Both hold a chunk in each row."""
    assert planes.shape == out.shape and planes.flags.c_contiguous and out.flags.c_contiguous
    library.functions["unshuffle"](address(planes), address(out), len(out), out.shape[1] // width, width)


def walk_blocks(stored: np.ndarray, start: int, count: int) -> np.ndarray | None:
    """Where each of so many blocks starts, and where the last ends."""
    if not (kernel := library.functions.get("walk_blocks")):
        return None
    edges = np.full(count + 1, start, np.int64)
    return edges if kernel(address(stored), stored.size, address(edges), count) else None


def unbitshuffle(
    stored: np.ndarray, starts: np.ndarray, lengths: np.ndarray, block_bytes: int, width: int, out: np.ndarray
) -> bool:
    """The LZ4 blocks at `starts`, which the caller has found to lie within `stored`. True if all were sound."""
    if not (kernel := library.functions.get("unbitshuffle")) or width not in (2, 4):
        return False
    block_bytes = min(block_bytes, out.size)
    assert len(starts) == len(lengths) == -(-out.size // block_bytes) and out.flags.c_contiguous
    scratch, starts, lengths = np.empty(2 * block_bytes, np.uint8), starts.astype(np.int64), lengths.astype(np.int64)
    bits, planes = address(scratch), address(scratch) + block_bytes
    blocks = address(stored), address(starts), address(lengths), block_bytes
    return bool(kernel(*blocks, width, address(out), out.size, bits, bits, planes, planes))


def unpack(recipe: "Recipe", values: Any, out: Any) -> bool:
    """`Recipe.apply` in one pass, for native values whose result is a float."""
    few = _FEW_CELLS if recipe.packed else _FEW_UNPACKED_CELLS
    if not (library.functions and type(values) is np.ndarray and values.size > few):
        return False
    if recipe.stored.kind == "f" and not recipe.rules:  # A stored NaN then keeps its bits, which it would not here.
        return False
    name, rules, factors = _constants(recipe)
    kernel = library.functions.get(f"unpack.{name}.{recipe.dtype.str[1:]}")
    axes = [each for each in zip(values.shape, values.strides, out.strides, strict=True) if each[0] > 1]
    if not (kernel and rules is not None and len(axes) <= 3 and axes[-1][1:] == (values.itemsize, out.itemsize)):
        return False
    if not (values.shape == out.shape and out.dtype == recipe.dtype and values.flags.aligned and out.flags.aligned):
        return False
    if np.may_share_memory(values, out):  # The loop would not be vectorised.
        return False
    (n0, v0, o0), (n1, v1, o1), (n2, _, _) = [(1, 0, 0), (1, 0, 0), *axes][-3:]
    strides = v0 // values.itemsize, v1 // values.itemsize, o0 // out.itemsize, o1 // out.itemsize
    kernel(address(values), address(out), address(rules), address(factors), n0, n1, n2, *strides)
    return True


def add_up(recipe: "Recipe", values: Any) -> list[int] | None:
    """The count, extremes, sum and sum of squares of the stored integers that are not missing.

    The sums are right only if the extremes lie within ±65,535.
    """
    if values.size >= 2**31 or not (ready := _prepare_sum("add_up", recipe, values)):
        return None
    kernel, values, rules = ready
    terms, found = np.empty(_RUN, recipe.stored), np.empty(5, np.int64)
    kernel(address(values), values.size, address(rules), address(terms), _RUN, address(found))
    return found.tolist()


def add_in_lanes(recipe: "Recipe", values: Any, lanes: int) -> tuple[int, float, float, float, np.ndarray] | None:
    """The count, extremes and first of the stored floats that are not missing, and two rows of sums.

    They hold the distances from the first value, and their squares. Cell i is added to column i % lanes.
    """
    if not (ready := _prepare_sum("add_in_lanes", recipe, values)):
        return None
    kernel, values, rules = ready
    ends, sums = np.zeros(2 * lanes + 1, recipe.stored), np.zeros((2, lanes))
    count = kernel(address(values), values.size, address(rules), address(ends), address(sums), lanes)
    return count, float(ends.min()), float(ends.max()), float(ends[-1]), sums


def _prepare_sum(family: str, recipe: "Recipe", values: Any) -> tuple[Any, np.ndarray, np.ndarray] | None:
    """The kernel for the stored type, the values as it takes them, and the rules."""
    if not (library.functions and type(values) is np.ndarray and values.size > _FEW_CELLS):
        return None
    name, rules, _ = _constants(recipe)
    if not (kernel := library.functions.get(f"{family}.{name}")) or rules is None:
        return None
    return kernel, np.require(recipe.native(values), recipe.stored, ["C", "A"]), rules


def _constants(recipe: "Recipe") -> tuple[str, Any, Any]:
    """They are cached on the recipe itself, because two equal recipes can differ in the sign of a zero."""
    if (found := vars(recipe).get("kernel_constants")) is None:
        found = vars(recipe)["kernel_constants"] = (recipe.stored.str[1:], *_rules_and_factors(recipe))
    return found


def _rules_and_factors(recipe: "Recipe") -> tuple[Any, Any]:
    markers = [rule.marker for rule in recipe.rules if rule.marker is not None]
    floats = recipe.stored.kind == "f"
    if len(markers) > 2 or recipe.stored.kind not in "iuf":
        return None, None
    least, most = (-np.inf, np.inf) if floats else (np.iinfo(recipe.stored).min, np.iinfo(recipe.stored).max)
    low = max([least, *(rule.low for rule in recipe.rules if rule.low is not None)])
    high = min([most, *(rule.high for rule in recipe.rules if rule.high is not None)])
    first, second = (markers[0], markers[-1]) if markers else (0, 0)
    rules = np.array([len(markers), first, second, low, high], recipe.stored)
    # Adding -0.0 changes nothing, where 0.0 would change -0.0.
    factors = [1 if recipe.scale is None else recipe.scale, -0.0 if recipe.offset is None else recipe.offset, np.nan]
    return rules, np.array(factors, recipe.dtype) if recipe.dtype.kind == "f" else None
