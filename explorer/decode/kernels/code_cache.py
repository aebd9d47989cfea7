"""The compiled kernels, in the user's cache folder. Without one, each long process compiles for itself."""

import contextlib
import hashlib
import os
import sys
import time
from pathlib import Path

_CLAIM_S = 60
_DIGEST_BYTES = 32


def load() -> bytes | None:
    """The cached code, if it is intact and belongs to this user. Anything else is not safe to run."""
    # Asking for the target loads LLVM, whose memory would add to the compiler's if there is nothing to find.
    with contextlib.suppress(OSError):
        if any(_folder().glob(f"{_stem()}-*")):
            with _path().open("rb") as stream:
                digest, code = stream.read(_DIGEST_BYTES), stream.read()
                own = sys.platform == "win32" or os.fstat(stream.fileno()).st_uid == os.getuid()
            return code if own and hashlib.sha256(code).digest() == digest else None
    return None


def save(code: bytes) -> None:
    with contextlib.suppress(OSError):
        _folder().mkdir(parents=True, exist_ok=True)
        partial = _folder() / f"partial-{os.getpid()}"
        partial.touch(0o600)
        partial.write_bytes(hashlib.sha256(code).digest() + code)
        partial.replace(_path())


def claim() -> bool:
    """False if another process has just begun to compile: a machine may run dozens of workers."""
    mark = _folder() / "compiling"
    with contextlib.suppress(OSError):
        _folder().mkdir(parents=True, exist_ok=True)
        if mark.exists() and abs(time.time() - mark.stat().st_mtime) < _CLAIM_S:
            return False
        mark.touch()
    return True


def failure() -> str | None:
    """Why the compiler failed the last time that it ran with these packages, if it did."""
    with contextlib.suppress(OSError):
        return _failure_path().read_text(encoding="utf-8", errors="replace")
    return None


def note_failure(reason: str) -> None:
    with contextlib.suppress(OSError):
        _failure_path().write_text(reason, encoding="utf-8")


def _failure_path() -> Path:
    from importlib.metadata import version

    setup = sys.prefix, _stem(), *map(version, ("numba", "llvmlite", "numpy", "imagecodecs"))
    return _folder() / f"failed-{hashlib.sha256(repr(setup).encode()).hexdigest()[:12]}"


def _folder() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("h5nc-explorer")


def _stem() -> str:
    sources = b"".join(Path(__file__).with_name(name).read_bytes() for name in ("source.py", "machine_code.py"))
    return f"kernels-{hashlib.sha256(sources).hexdigest()[:12]}"


def _path() -> Path:
    from explorer.decode.kernels.machine_code import target

    return _folder() / f"{_stem()}-{target()}"
