import os
import tempfile
from importlib.metadata import version
from pathlib import Path

import click

from benchmarks.suites import SUITES, Bench
from irkit.kernels.processor import processor
from irkit.runtime.measuring import peak_flops


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
@click.option("--rounds", default=3, show_default=True, help="Each figure is the best of so many turns.")
@click.option("--models", type=click.Path(exists=True, path_type=Path), help="A folder of IR models of your own.")
def main(suites: tuple[str, ...], rounds: int, models: Path | None) -> None:
    """Prints the tables of docs/performance.md; by default, all of them. Run nothing else meanwhile."""
    os.environ["CI"] = "true"  # keeps OpenVINO's telemetry off
    peers = ", ".join(f"{name} {version(name)}" for name in ("numba", "openvino", "onnxruntime"))
    click.echo(
        f"{processor().name} ({processor().instructions}), {peak_flops(1) / 1e9:.0f} GFLOP/s on one thread; {peers}"
    )
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), rounds, sorted(models.rglob("*.xml")) if models else [])
        for name in suites or SUITES:
            click.echo(f"\n## {name}\n")
            for index, row in enumerate(SUITES[name](bench)):
                click.echo("| " + " | ".join(row) + " |" + ("" if index else "\n|" + "---|" * len(row)))


if __name__ == "__main__":
    main()
