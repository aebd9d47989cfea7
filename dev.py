"""Sets up .venv if need be, and then runs the demo, the tests or the linters. It needs only Python and pip.

python dev.py demo [options of `h5nc view`]
python dev.py test [--slow] [options of pytest]
python dev.py lint
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # uv compiles nothing, so every start would take twice as long.
ENVIRONMENT = {**os.environ, "VIRTUAL_ENV": str(VENV), "PATH": f"{BIN}{os.pathsep}{os.environ.get('PATH', '')}"}
BROWSER_CHECK = "from tests.helpers.browsing import chromium\nwith chromium(): pass"


def succeeds(program: str, *arguments: str, **options: object) -> bool:
    found = shutil.which(program, path=ENVIRONMENT["PATH"])
    return bool(found) and subprocess.call([found, *arguments], **{"cwd": ROOT, "env": ENVIRONMENT, **options}) == 0


def run(*words: str, **options: object) -> None:
    if not succeeds(*words, **options):
        sys.exit(f"dev.py: `{' '.join(words)}` failed")


def install(extras: str = "") -> None:
    """Does nothing if neither the requirements nor the Lab extension have changed since the last time."""
    inputs = [ROOT / "pyproject.toml", *ROOT.glob("extension/*.json"), *ROOT.glob("extension/s*/*")]
    inputs += [ROOT / "explorer/ui/static" / name for name in ("bridge.js", "connection.js")]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(inputs))).hexdigest()[:16]
    stamp = VENV / f"installed-{digest}-{extras}"
    if any(VENV.glob(f"{stamp.name}*")):  # Each command's extras begin with those of the one before.
        return
    print("Installing into .venv", file=sys.stderr)
    if not shutil.which("python", path=BIN):
        venv.create(VENV, symlinks=os.name != "nt")
    if not shutil.which("uv", path=BIN):
        # From outside, because Debian's Python makes environments without pip.
        run(sys.executable, "-m", "pip", "--python", str(VENV), "install", "--quiet", "uv")
    project = ["--editable", f".[{extras}]" if extras else "."]
    # uv sees no change in the extension's sources. Further extras alone need no new build of it.
    rebuild = () if any(VENV.glob(f"installed-{digest}-*")) else ("--reinstall-package", "h5nc-explorer")
    # uv is ten times quicker, but only pip knows the mirrors and certificates of pip's own configuration.
    if not succeeds("uv", "pip", "install", "--quiet", *rebuild, *project):
        run(sys.executable, "-m", "pip", "--python", str(VENV), "install", *project)
    for old in VENV.glob("installed-*"):
        old.unlink()
    stamp.touch()


def get_browser() -> None:
    def starts() -> bool:
        return succeeds("python", "-c", BROWSER_CHECK, stderr=subprocess.DEVNULL)

    def from_apt() -> bool:
        as_root = () if os.geteuid() == 0 else ("sudo",)
        install = ("apt-get", "install", "-qy", "--no-install-recommends", "chromium", "fonts-dejavu-core")
        succeeds(*as_root, "apt-get", "update", "-q")
        return succeeds(*as_root, *install)

    if starts():
        return
    print("Getting Chromium for the browser tests", file=sys.stderr)
    if succeeds("python", "-m", "playwright", "install", "--only-shell", "chromium") and starts():
        return
    if not (shutil.which("apt-get") and from_apt() and starts()):
        run("python", "-c", BROWSER_CHECK + "  # Install Chromium, or name it in H5NC_CHROMIUM.")


def demo(*arguments: str) -> None:
    install("fast")
    run("h5nc", "view", "--demo", *arguments, cwd=None)


def test(*arguments: str) -> None:
    slow, others = "--slow" in arguments, [each for each in arguments if each != "--slow"]
    install("fast,test,lint,hosts" if slow else "fast,test")
    get_browser()
    parallel = ("--numprocesses", "2", "--dist", "loadfile", "--durations", "10")
    chosen = ("-m", "slow") if slow else () if others else ("-m", "not slow")
    run("python", "-m", "pytest", *chosen, *(others or parallel))


def lint() -> None:
    install("fast,test,lint")
    run("npm", "ci", "--include=dev", "--loglevel=error", cwd=ROOT / "extension")
    checks = [f"mypy --platform {each} --cache-dir .mypy_cache/{each}" for each in ("linux", "win32", "darwin")]
    checks += ["ruff check", "ruff format --check", "lint-imports", "npm run --prefix extension check"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(lambda check: succeeds(*check.split()), checks))
    if failed := [check for check, ok in zip(checks, passed, strict=True) if not ok]:
        sys.exit(f"dev.py: failed: {', '.join(failed)}")


if __name__ == "__main__":
    command = {"demo": demo, "test": test, "lint": lint}.get("".join(sys.argv[1:2]))
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("dev.py: Python 3.11 or later is needed")
    try:
        command(*sys.argv[2:]) if command else sys.exit(__doc__)
    except KeyboardInterrupt:
        sys.exit(130)
