"""An assembled array in words, for the tree, the inspector and `h5nc info`."""

from explorer.conventions.axis import cell_texts
from explorer.conventions.tables import Column, TableChunks, previews
from explorer.decode.array import Array
from explorer.decode.provider import Provider
from explorer.decode.sparse import SparseChunks
from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.wording import dtype_text, shape_text

_SHOWN_ITEMS, _MOST_COLUMNS = 4, 200


def summary(chunks: Provider) -> str:
    """Its shape, its type and a glimpse of what it holds. The size of its cells would say nothing of the file."""
    info, shape, more = chunks.info, chunks.info.shape, ""
    if isinstance(chunks, TableChunks):
        names = [name for name, each in chunks.columns.items() if not each.is_index]
        shape, more = shape if info.type_name == "struct" else (*shape, len(names)), ", ".join(names[:_SHOWN_ITEMS])
    elif isinstance(chunks, SparseChunks):
        more = f"{chunks.stored_count:,} stored"
    elif info.dtype.hasobject:
        more = _first_contents(Array(chunks))
    return " · ".join(f"{each:.80}" for each in (shape_text(shape), info.type_name, more) if each)


def columns_of(chunks: Provider) -> list[tuple[str, str]]:
    """The inspector's row with a table's columns and their types."""
    if not isinstance(chunks, TableChunks):
        return []
    lines = [f"{name}: {_column_type(each)}" for name, each in chunks.columns.items()]
    rest = [f"… {len(lines) - _MOST_COLUMNS:,} more"] if len(lines) > _MOST_COLUMNS else []
    return [("Columns", "\n".join([*lines[:_MOST_COLUMNS], *rest]))]


def _column_type(column: Column) -> str:
    kind = "text" if column.is_text else dtype_text(column.dtype)
    if column.categories:
        kind = f"{column.categories.length:,} {'ordered ' if column.ordered else ''}categories"
    more = (column.zone, column.nullable and "nullable", column.is_index and "index")
    return ", ".join([kind, *(str(each) for each in more if each)])


def _first_contents(array: Array) -> str:
    """A single text, or the first few cells that each hold a value of their own."""
    longest = max(array.shape, default=0)
    first = array.select(tuple(slice(_SHOWN_ITEMS if length == longest else 1) for length in array.shape))
    try:
        texts = cell_texts(array, ...) if array.encoding and not array.shape else previews(array, first, None)
    except (CancelledError, FileChangedError):
        raise
    except ExplorerError:
        return ""  # Its view says what is wrong.
    return ", ".join(texts or ())
