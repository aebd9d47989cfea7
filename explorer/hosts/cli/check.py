"""h5nc check"""

from typing import Any

import click

from explorer.api.check import check
from explorer.diagnose.check.findings import Finding
from explorer.hosts.cli import options, terminal


@click.command("check")
@click.argument("sources", metavar="FILE...", nargs=-1, required=True)
@options.device
@options.scheduler
@options.storage_options
@options.as_json
def command(
    sources: tuple[str, ...], device: str, scheduler: str | None, storage_options: dict[str, Any], as_json: bool
) -> int:
    """Decode every chunk, and print faults and advice. Takes files, folders and globs. Exits with 1 for faults."""
    with terminal.progress("checking") as job:
        findings = check(*sources, device=device, scheduler=scheduler, storage_options=storage_options, job=job)
    faults = sum(each.severity == "fault" for each in findings)
    if as_json:
        terminal.show_json([_fields(each) for each in findings])
    else:
        for each in findings:
            terminal.show(f"{each.file}: {each.path}: {each.severity} {each.code}: {each.message}")
        terminal.show(f"faults: {faults}, advice: {len(findings) - faults}")
    return int(bool(faults))


def _fields(finding: Finding) -> dict[str, Any]:
    names = ("file", "path", "code", "severity", "message", "chunk", "command")
    return {name: value for name in names if (value := getattr(finding, name)) is not None}
