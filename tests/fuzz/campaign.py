"""Feeds damaged models to irkit. The only exception allowed out is IrkitError.

    python -m tests.fuzz.campaign --minutes 15
    python -m tests.fuzz.campaign --first 1234 --count 1    # one case again

The seeds are the sample and, if IRKIT_CORPUS is set, its layer cases and device probes: as they are, and as IR v11.
With NUMBA_BOUNDSCHECK=1 the kernels check every access.
A crash or a hang ends the process, and the case's files stay in --folder.
"""

import argparse
import faulthandler
import os
import random
import sys
import time
import traceback
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path

import irkit
from irkit.analysis.summary import summary
from irkit.runtime.inputs import random_inputs
from tests.fuzz.mutations import mutate
from tests.support import CORPUS, SAMPLES

# Far below the default, so that a case that is merely large is refused and not computed.
TENSOR_BYTES = str(32 << 20)
SECONDS_FOR_A_CASE = 180
MEMORY_CAP = 6 << 30

SEEDS = [SAMPLES / "segmenter.xml"]
if CORPUS:
    SEEDS += sorted([*CORPUS.glob("layers/*/model.xml"), *CORPUS.glob("verdicts/*.xml")])


def doubled(model):
    return {each.name: [*each.shape[:-1], 2 * each.shape[-1]] for each in model.inputs[:1] if each.shape}


STAGES = {
    "info": lambda model, folder: summary(model),
    "lint": lambda model, folder: irkit.lint(model),
    "check": lambda model, folder: str(irkit.check(model, "myriad")),
    "save": lambda model, folder: model.copy().save(folder / "saved.xml"),
    "cut": lambda model, folder: irkit.cut(model, outputs=[layer.name for layer in model.layers[-2:-1]]),
    "reshape": lambda model, folder: irkit.reshape(model, doubled(model)),
    "convert": lambda model, folder: irkit.convert(model, ir_version=11),
    "onnx": lambda model, folder: irkit.to_onnx(model),
    "fit": lambda model, folder: irkit.fit(model, "myriad", release="2021.4"),
    "reference": lambda model, folder: irkit.run(model, random_inputs(model), backend="reference"),
    "kernels": lambda model, folder: irkit.run(model, random_inputs(model), threads=1),
}


@cache
def seed_pair(path, as_v11, folder):
    """The bytes of a model's two files. A model that cannot be converted stays as it is."""
    if as_v11:
        with suppress(irkit.IrkitError):
            irkit.convert(path, ir_version=11).save(folder / "modern.xml")
            path = folder / "modern.xml"
    weights = path.with_suffix(".bin")
    return path.read_bytes(), weights.read_bytes() if weights.exists() else b""


def run_case(number, folder):
    """Yields each stage with "passed", "refused", or the exception that should not have come out."""
    path = random.Random(-number).choice(SEEDS) if number % 5 else SEEDS[0]
    xml, weights = mutate(*seed_pair(path, number % 2, folder), seed=number)
    for old in folder.glob("*.bin"):  # it may still be mapped, so it is not written over
        old.unlink()
    (folder / "case.xml").write_bytes(xml)
    if weights is not None:
        (folder / "case.bin").write_bytes(weights)
    for stage, action in {"load": None, **STAGES}.items():
        try:
            if action is None:
                model = irkit.load(folder / "case.xml")
            else:
                action(model, folder)
            yield stage, "passed"
        except Exception as error:
            yield stage, "refused" if isinstance(error, irkit.IrkitError) else error
            if action is None:
                return


def place_of(error):
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "irkit" in Path(frame.filename).parts]
    return f"{type(error).__name__} at {frames[-1].filename}:{frames[-1].lineno}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=10**9)
    parser.add_argument("--folder", type=Path, default=Path("build/fuzz"))
    options = parser.parse_args()
    os.environ["IRKIT_MAX_TENSOR_BYTES"] = TENSOR_BYTES
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    faulthandler.enable()
    options.folder.mkdir(parents=True, exist_ok=True)
    tally, faults = Counter(), Counter()
    end = time.monotonic() + 60 * options.minutes
    for number in range(options.first, options.first + options.count):
        if time.monotonic() > end:
            break
        (options.folder / "number.txt").write_text(str(number))
        faulthandler.dump_traceback_later(SECONDS_FOR_A_CASE, exit=True)
        for stage, outcome in run_case(number, options.folder):
            if isinstance(outcome, Exception):
                faults[place_of(outcome)] += 1
                if faults[place_of(outcome)] == 1:
                    print(f"case {number}, {stage}: {place_of(outcome)}: {str(outcome)[:150]}", flush=True)
            tally[stage, "failed" if isinstance(outcome, Exception) else outcome] += 1
    for stage in ("load", *STAGES):
        print(f"{stage}: " + ", ".join(f"{tally[stage, each]} {each}" for each in ("passed", "refused", "failed")))
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
