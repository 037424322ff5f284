"""Puts seeded random probes to one of the vendor's compilers, and counts how often irkit gives the same answer.

    python -m tests.checker.agreement COMPILER --release 2021.4 --seeds 50000 50500
    python -m tests.checker.agreement COMPILER -d NPU --release 2026.5 --recent --seeds 50000 50800

COMPILER is a command that takes .xml files and prints a JSON list with one entry for each: `outcome` (`ok` or
`compile-error`; any other drops the probe), `message`, and optionally `query_network_ok`.
"""

import json
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import click

from irkit.checker.profiles import resolve_target
from irkit.checker.verdicts import device_findings
from tests.checker.legacy_probes import legacy_probe
from tests.checker.modern_probes import modern_probe

# These depend on who made the GPU.
KERNEL_FAILURE = re.compile("suitable kernel|Program build failed|clBuildProgram|kernels.empty")


def ask(compiler, models):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"probe{number}.xml" for number in range(len(models))]
        for model, path in zip(models, paths, strict=True):
            model.save(path)
            with path.with_suffix(".bin").open("ab") as weights:
                weights.write(bytes(4))  # the old readers refuse an empty .bin
        return json.loads(subprocess.run([compiler, *paths], capture_output=True, check=True).stdout)


def predict(model, target):
    findings = device_findings(model, target)
    if any(each.severity == "error" for each in findings):
        return "refused"
    return "unknown" if any(each.unknown for each in findings) else "supported"


def measure(compiler, target, probes):
    probes = list(probes)
    return tally(target, probes, ask(compiler, [model for _, model in probes]))


def tally(target, probes, answers):
    """How often irkit and the vendor's query agree, on accepted and refused probes apart, and the misses."""
    counts, misses = Counter(), []
    for (name, model), answer in zip(probes, answers, strict=True):
        if answer["outcome"] not in ("ok", "compile-error") or KERNEL_FAILURE.search(answer["message"]):
            continue
        compiles = answer["outcome"] == "ok"
        results = {("supported", False): "false pass", ("refused", True): "false alarm"}
        verdict = predict(model, target)
        result = "unknown" if verdict == "unknown" else results.get((verdict, compiles), "agrees")
        side = "accepted" if compiles else "refused"
        counts.update(["probes", side, f"{side}: {result}"])
        counts[f"{side}: the query agrees"] += answer.get("query_network_ok") == compiles
        if result.startswith("false"):
            misses.append(f"{result}: {name}: {answer['message'][:120]}")
    return counts, misses


@click.command(help=__doc__)
@click.argument("compiler")
@click.option("-d", "--device", default="myriad")
@click.option("--release", default="2021.4")
@click.option("--seeds", type=(int, int), default=(50_000, 50_500))
@click.option("--legacy", is_flag=True, help="Probe with IR v4 to v6 in place of v10.")
@click.option("--recent", is_flag=True, help="Probe with IR v11, and with ops up to opset 17. This needs OpenVINO.")
def main(compiler, device, release, seeds, legacy, recent):
    draw = legacy_probe if legacy else modern_probe
    if recent:
        from tests.checker.recent_probes import recent_probe as draw
    counts, misses = measure(compiler, resolve_target(device, release), map(draw, range(*seeds)))
    click.echo("\n".join([*misses, *(f"{name}: {count}" for name, count in sorted(counts.items()))]))


if __name__ == "__main__":
    main()
