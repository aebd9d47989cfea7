"""The `h5nc` command. Each subcommand is a module, imported only when it is called."""

import ast
import atexit
import gc
import importlib
import os
import pkgutil
import shlex
import signal
import sys
from pathlib import Path
from types import ModuleType

import click

import explorer
from explorer import collector
from explorer.errors import ExplorerError
from explorer.workers.hdf5 import pool

_SUPPORT = ("options", "selection", "terminal")
_COMMANDS = [module.name for module in pkgutil.iter_modules(__path__) if module.name not in _SUPPORT]
_NETCDF_WRITER = ("h5netcdf", "explorer.write.hdf5.netcdf_writer")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        pool.warm_up(*(_NETCDF_WRITER if cmd_name in ("export", "rewrite") else ()))
        name = f"explorer.hosts.cli.{cmd_name}"
        return (sys.modules.get(name) or _imported_for_good(name, ctx)).command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _COMMANDS and os.path.exists(args[0]) and not ctx.resilient_parsing:
            ctx.fail(f"a command must come before the file, as in: h5nc view {shlex.quote(args[0])}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Importing every command would take ten times as long as reading its docstring."""
        click.Group(commands=[click.Command(name, help=_docstring(name)) for name in _COMMANDS]).format_commands(
            ctx, formatter
        )


def _docstring(command: str) -> str | None:
    body = ast.parse(Path(__file__).with_name(f"{command}.py").read_bytes()).body
    return next(
        ast.get_docstring(each) for each in body if isinstance(each, ast.FunctionDef) and each.name == "command"
    )


def _imported_for_good(name: str, ctx: click.Context) -> ModuleType:
    """The collector then never searches it. A program that runs a command gets its collector back as it was."""
    if not gc.isenabled() or gc.get_freeze_count():
        return importlib.import_module(name)
    ctx.call_on_close(gc.unfreeze)
    atexit.register(gc.freeze)
    with collector.paused():
        module = importlib.import_module(name)
        gc.freeze()
    return module


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(explorer.__version__, prog_name="h5nc")
def h5nc() -> None:
    """Explore HDF5 and netCDF files."""


def main() -> None:
    """Exits with 0 if all is well, 1 if faults or differences were found, and 2 if the job could not be done."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Nothing here uses BLAS, whose threads are slow to start.
    _cancel_on_signals()
    try:
        if sys.argv[1:]:
            # On Windows, click would expand the stars in a formula, and in a glob that names one series.
            sys.exit(h5nc.main(prog_name="h5nc", standalone_mode=False, windows_expand_args=False))
        with click.Context(h5nc, info_name="h5nc", **h5nc.context_settings) as context:
            click.echo(context.get_help(), err=True)
    except click.ClickException as error:
        _fail(error.format_message())
    except (click.Abort, KeyboardInterrupt):
        _fail("cancelled")
    except ExplorerError as error:
        _fail(str(error))
    except MemoryError:
        _fail("there is not enough memory for this")
    except OSError as error:
        _fail(str(error.strerror or error))
    sys.exit(2)


def _cancel_on_signals() -> None:
    """Makes `kill` and a closed terminal act as Ctrl-C does, so that half-written files are removed."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it.
        signal.signal(signal.SIGHUP, _hang_up)


def _hang_up(number: int, frame: object) -> None:
    # The shell and the kernel each send one, and the second must not interrupt the cleaning up.
    signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _fail(message: str) -> None:
    from explorer.hosts.cli.terminal import printable

    click.echo(f"h5nc: {printable(' '.join(message.splitlines()))}", err=True)
