"""What a device that is not there would have said and done."""

import os
import sys
from functools import cache

import irkit
from irkit.analysis.facts import weights_precision
from irkit.checker.verdicts import DeviceFinding, blockers
from irkit.diagnosis.check import DeviceReport
from irkit.inference_engine.errors import EngineError
from irkit.ir.model import Model

_CHECKED = ("MYRIAD", "GPU")


def devices_in(name: str) -> list[str]:
    """`HETERO:MYRIAD.1.2-ma2480,CPU` as MYRIAD and CPU. With no list, HETERO, MULTI and AUTO find the CPU."""
    scheme, _, listed = name.partition(":")
    if scheme not in ("HETERO", "MULTI", "AUTO"):
        listed = name
    devices = [each.partition("(")[0].partition(".")[0] for each in (listed or "CPU").split(",")]
    for each in devices:
        if each not in ("CPU", *_CHECKED):
            raise EngineError(
                f'Device with "{each}" name is not registered in the InferenceEngine. '
                f"irkit.inference_engine stands in for CPU, {' and '.join(_CHECKED)}."
            )
    return devices


def _report(model: Model, device: str) -> DeviceReport:
    return irkit.check(model, device, os.environ.get("IRKIT_RELEASE") or None)


def supported_layers(model: Model, name: str) -> dict[str, str]:
    """For each layer that one of the devices takes, the first that does."""
    found: dict[str, str] = {}
    for device in reversed(devices_in(name)):
        findings = _report(model, device).findings if device in _CHECKED else []
        refused = blockers(each for each in findings if isinstance(each, DeviceFinding))
        found |= {layer.name: device for layer in model.layers if layer.id not in refused}
    return dict(sorted(found.items()))


def admit(model: Model, name: str) -> str:
    """Raises what the device would raise on loading the model, or returns the precision in which it would run."""
    devices = devices_in(name)
    if name.startswith("HETERO:"):  # what the others refuse falls to the last
        devices = devices[-1:]
    precisions = [_precision_on(model, each) for each in devices if each in _CHECKED]
    return "fp16" if "fp16" in precisions else "fp32"


def _precision_on(model: Model, device: str) -> str:
    report = _report(model, device)
    if errors := [each for each in report.findings if each.severity == "error"]:
        first = next((each for each in errors if each.vendor_message), errors[0])
        raise EngineError(f"{first.vendor_message or first.message}\n\n{report}").at(first.layer)
    precision = "fp16" if report.target.profile.computes_in_fp16 or weights_precision(model) == "FP16" else "fp32"
    outcome = "passes the check" if report.verdict == "supported" else "has no known fault"
    _say_once(f"irkit: the model {outcome} for {report.target}. It runs on the CPU, in {precision.upper()}.")
    return precision


@cache
def _say_once(text: str) -> None:
    print(text, file=sys.stderr)
