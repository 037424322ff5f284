"""`irkit devices`."""

from typing import Any

import click

from irkit.checker.catalogue import device_entry, layer_entries
from irkit.checker.device import DeviceProfile
from irkit.checker.profiles import Target, built_in_devices, resolve_target
from irkit.cli.check import device_names
from irkit.cli.common import Command, json_option, print_json
from irkit.reporting.check_view import table_text
from irkit.text import printable

_LABELS = {
    "accepted": "accepted by",
    "extension": "with the CPU extension library on",
    "refused": "refused by",
    "unknown": "unknown on",
}


@click.command("devices", cls=Command)
@click.argument("layer_type", metavar="[LAYER_TYPE]", required=False)
@click.option("--layer", "layer_option", metavar="LAYER_TYPE", help="The layer type, in place of the argument.")
@click.option("-d", "--device", "devices", multiple=True, help="Only this device, or the .toml of your own profile.")
@click.option("--release", help="Only this release.")
@json_option
def command(
    layer_type: str | None, layer_option: str | None, devices: tuple[str, ...], release: str | None, as_json: bool
) -> None:
    """List the devices and releases, or say where a layer type runs.

    \b
    Examples:
      irkit devices
      irkit devices ArgMax
      irkit devices Interpolate -d MYRIAD --release 2021.4
    """
    layer_type = layer_type or layer_option
    if layer_type and not devices and layer_type.lower() in built_in_devices():
        devices = (layer_type,)
        layer_type = None
    targets = [resolve_target(name, release) for name in device_names(devices or ("all",), release)]
    if not layer_type:
        entries = [device_entry(target, release is not None) for target in targets]
        text = "\n\n".join(map(_device_text, entries))
    else:
        entries = layer_entries(layer_type, targets, release is not None)
        text = "\n\n".join(_layer_text(target, entries) for target in targets)
    if as_json:
        print_json({"layers" if layer_type else "devices": entries})
    else:
        click.echo(text)


def _device_text(entry: dict[str, Any]) -> str:
    rows = [["Release", "IR versions", "Opsets", "Note"]]
    for each in entry["releases"]:
        versions = ", ".join(map(str, each["ir_versions"]))
        rows.append([each["release"], versions, f"to {each['opset']}" if each["opset"] else "", each["note"] or ""])
    aliases = f" (also {', '.join(entry['aliases'])})" if entry["aliases"] else ""
    return printable(f"{entry['device'].upper()}{aliases}") + "\n" + table_text(rows)


def _layer_text(target: Target, entries: list[dict[str, Any]]) -> str:
    own = [entry for entry in entries if entry["device"] == target.device]
    lines = [printable(line) for entry in own for line in _entry_lines(target.profile, entry)]
    return "\n".join([click.style(printable(target.title), bold=True), *lines])


def _entry_lines(profile: DeviceProfile, entry: dict[str, Any]) -> list[str]:
    answers = [f"{label} {profile.span_text(entry[key])}" for key, label in _LABELS.items() if entry[key]]
    family = "IR v2 to v7" if entry["ir"] == "legacy" else "IR v10 and v11"
    return [
        f"  {entry['type']} ({family}): {'; '.join(answers) or 'no release for this device reads it'}",
        *(f"    limit on {profile.span_text(limit['releases'])}: {limit['reason']}" for limit in entry["limits"]),
    ]
