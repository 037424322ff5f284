"""`irkit check`, which is also `check-model`."""

from pathlib import Path

import click

from irkit.checker.profiles import Target, built_in_devices, resolve_target
from irkit.cli.common import EXIT_BAD_INPUT, EXIT_FINDINGS, PATH, Command, print_error, print_json, weights_option
from irkit.cli.reports import Reports, report_options
from irkit.diagnosis.check import DeviceReport, advised, check, report_on
from irkit.errors import InputError, IrkitError
from irkit.linter.linting import lint
from irkit.loading import load
from irkit.reporting.check_view import PASS_CAVEAT, blocker_lines, matrix_cell, report_text, table_text
from irkit.text import printable

Row = list[DeviceReport] | IrkitError
"""One model's reports, or why it could not be read."""


@click.command("check", cls=Command)
@click.argument("paths", metavar="MODEL...", type=PATH, nargs=-1)
@click.option("-m", "--model", "more_paths", type=PATH, multiple=True, help="A model, in place of MODEL.")
@weights_option
@click.option(
    "-d",
    "--device",
    "devices",
    multiple=True,
    help="MYRIAD (the default; also NCS, NCS2, OAK), NPU (also NPU3720, NPU5010), GPU, CPU, all, or the .toml of "
    "your own profile. Repeatable.",
)
@click.option("--release", help="The OpenVINO release, such as 2018R4 or 2021.4. Default: the one that made the file.")
@click.option("-v", "--verbose", is_flag=True, help="Also show every layer, the evidence, the warnings and all cuts.")
@report_options()
@click.version_option(package_name="irkit-openvino", prog_name="irkit")
def command(
    paths: tuple[Path, ...],
    more_paths: tuple[Path, ...],
    weights: Path | None,
    devices: tuple[str, ...],
    release: str | None,
    verbose: bool,
    reports: Reports,
) -> None:
    """Say what a device will refuse, why, and which command cures it.

    It needs no device, no OpenVINO and no .bin. Several models or devices give a matrix.
    Exit status: 0 if no blocker is known, 1 if there is one, 2 if a file cannot be read.

    \b
    Examples:
      irkit check model.xml -d MYRIAD --release 2021.4
      irkit check a.xml b.xml -d all
    """
    paths += more_paths
    if not paths:
        raise click.UsageError("Name a model, as MODEL or with -m.")
    if weights and len(paths) > 1:
        raise click.UsageError("-w names the weights of one model, but there are several.")
    names = device_names(devices, release)
    if len(paths) > 1 or len(names) > 1:
        if reports.paths:
            raise click.UsageError("--html shows one model on one device.")
        raise SystemExit(_show_matrix(paths, weights, names, release, reports.as_json, verbose))
    reports.claim()
    report = check(load(paths[0], weights), names[0], release=release)

    def page() -> str:
        from irkit.reporting.report_page import report_page  # Jinja2 is slow to import

        return report_page(report)

    reports.give(report.to_dict, lambda: report_text(report, in_full=verbose), html=page)
    raise SystemExit(0 if report.ok else EXIT_FINDINGS)


def device_names(devices: tuple[str, ...], release: str | None) -> list[str]:
    names = []
    for device in devices or ("myriad",):
        for name in [device] if device.lower().endswith(".toml") else device.split(","):
            names += _devices_with(release) if name.lower() == "all" else [name]
    return list(dict.fromkeys(names))


def _devices_with(release: str | None) -> list[str]:
    """The built-in devices that a release drives."""
    found, errors = [], []
    for name in built_in_devices():
        try:
            resolve_target(name, release)
            found.append(name)
        except InputError as error:
            errors.append(error)
    if not found:
        raise errors[0]
    return found


def _row(path: Path, weights: Path | None, devices: list[str], release: str | None) -> Row:
    try:
        model = load(path, weights)
        faults = lint(model).findings
        return [report_on(model, resolve_target(device, release, model), faults) for device in devices]
    except IrkitError as error:  # one bad file must not lose the others
        return error


def _show_matrix(
    paths: tuple[Path, ...], weights: Path | None, devices: list[str], release: str | None, as_json: bool, verbose: bool
) -> int:
    targets = [resolve_target(device, release) for device in devices]
    rows = {path: _row(path, weights, devices, release) for path in paths}
    reports = [report for row in rows.values() if isinstance(row, list) for report in row]
    unread = {path: row for path, row in rows.items() if isinstance(row, IrkitError)}
    if as_json:
        failures = [{"model": str(path), "error": str(error)} for path, error in unread.items()]
        print_json({"reports": [advised(report).to_dict() for report in reports], "unreadable": failures})
    else:
        click.echo(_matrix_text(rows, targets, reports, verbose))
    for error in unread.values():
        print_error(str(error))
    if unread:
        return EXIT_BAD_INPUT
    return 0 if all(report.ok for report in reports) else EXIT_FINDINGS


def _matrix_text(rows: dict[Path, Row], targets: list[Target], reports: list[DeviceReport], verbose: bool) -> str:
    table = [["Model", *(target.argument for target in targets)]]
    for path, row in rows.items():
        table.append([str(path), *(map(matrix_cell, row) if isinstance(row, list) else ["unreadable"] * len(targets))])
    sections = [table_text(table)]
    if verbose:
        return "\n\n".join([*sections, *(report_text(advised(report), in_full=True) for report in reports)])
    for report in reports:
        if not report.ok:
            sections.append("\n".join([printable(f"{report.model.path} for {report.target}:"), *blocker_lines(report)]))
    closing = "For the cures, add -v, or check one model for one device."
    return "\n\n".join([*sections, f"{closing}\n{PASS_CAVEAT}"])
