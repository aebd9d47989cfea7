"""The compiled kernels, in the user's cache folder. Without one, each long process compiles for itself."""

import contextlib
import hashlib
import os
import time
from pathlib import Path

_CLAIM_S = 60
_DIGEST_BYTES = 32


def load() -> bytes | None:
    """The cached code, if it is intact and belongs to this user. Anything else is not safe to run."""
    # Asking for the processor loads LLVM, whose memory would add to the compiler's if there is nothing to find.
    with contextlib.suppress(OSError):
        if any(_folder().glob(f"{_stem()}-*")):
            with _path().open("rb") as stream:
                digest, code = stream.read(_DIGEST_BYTES), stream.read()
                own = os.name != "posix" or os.fstat(stream.fileno()).st_uid == os.getuid()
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


def _folder() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("h5nc-explorer")


def _stem() -> str:
    sources = b"".join(Path(__file__).with_name(name).read_bytes() for name in ("source.py", "machine_code.py"))
    return f"kernels-{hashlib.sha256(sources).hexdigest()[:12]}"


def _path() -> Path:
    from explorer.decode.kernels.machine_code import processor

    return _folder() / f"{_stem()}-{processor()}"
