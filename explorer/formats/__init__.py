"""Values as the files that other programs read, and typed JSON."""

from explorer.formats.table import FORMATS, decode, encode
from explorer.formats.typed_json import dumps, loads, register

__all__ = ["FORMATS", "decode", "dumps", "encode", "loads", "register"]
