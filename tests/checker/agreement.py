"""Puts seeded random probes to the vendor's Myriad compiler, and counts how often irkit gives the same answer.

    python -m tests.checker.agreement COMPILER --release 2021.4 --seeds 50000 50500

COMPILER is a command that takes .xml files and prints a JSON list with one entry for each: `outcome` (`ok` or
`compile-error`; any other drops the probe), `message`, and optionally `query_network_ok`.
"""

import json
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import click

from irkit.checker.profiles import resolve_target
from irkit.checker.verdicts import device_findings
from tests.checker.legacy_probes import legacy_probe
from tests.checker.modern_probes import modern_probe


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


def measure(compiler, release, probes):
    """Counts of `agrees`, `false pass`, `false alarm`, `unknown` and `query_network agrees`, and the misses."""
    target, counts, misses = resolve_target("myriad", release), Counter(), []
    for (name, model), answer in zip(probes, ask(compiler, [model for _, model in probes]), strict=True):
        if answer["outcome"] not in ("ok", "compile-error"):
            continue
        compiles = answer["outcome"] == "ok"
        results = {("supported", False): "false pass", ("refused", True): "false alarm"}
        verdict = predict(model, target)
        result = "unknown" if verdict == "unknown" else results.get((verdict, compiles), "agrees")
        counts.update(["probes", result])
        counts["query_network agrees"] += answer.get("query_network_ok") == compiles
        if result.startswith("false"):
            misses.append(f"{result}: {name}: {answer['message'][:120]}")
    return counts, misses


@click.command(help=__doc__)
@click.argument("compiler")
@click.option("--release", default="2021.4")
@click.option("--seeds", type=(int, int), default=(50_000, 50_500))
@click.option("--legacy", is_flag=True, help="Probe with IR v4 to v6 in place of v10.")
def main(compiler, release, seeds, legacy):
    counts, misses = measure(compiler, release, list(map(legacy_probe if legacy else modern_probe, range(*seeds))))
    click.echo("\n".join([*misses, ", ".join(f"{name}: {count}" for name, count in counts.items())]))


if __name__ == "__main__":
    main()
