"""Feeds damaged models to irkit. The only exception allowed out is IrkitError.

    python -m tests.fuzz.campaign --minutes 15
    python -m tests.fuzz.campaign --first 1234 --count 1    # one case again

The seeds are the sample as IR v4 and v11, and the single-layer cases of IRKIT_CORPUS if that is set.
A crash or a hang ends the process, and the case's files stay in --folder.
"""

import argparse
import faulthandler
import os
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

import irkit
from irkit.runtime.inputs import random_inputs
from tests.fuzz.mutations import mutate
from tests.support import CORPUS, SAMPLES

# Far below the default, so that a case that is merely large is refused and not computed.
TENSOR_BYTES = str(32 << 20)
SECONDS_FOR_A_CASE = 180
MEMORY_CAP = 6 << 30

STAGES = {
    "lint": lambda model, folder: irkit.lint(model),
    "check": lambda model, folder: irkit.check(model, "myriad"),
    "save": lambda model, folder: model.copy().save(folder / "saved.xml"),
    "convert": lambda model, folder: irkit.convert(model, ir_version=11),
    "reference": lambda model, folder: irkit.run(model, random_inputs(model), backend="reference"),
    "kernels": lambda model, folder: irkit.run(model, random_inputs(model), threads=1),
}


def seed_pairs(folder):
    """The two forms of the sample, then the corpus's layer cases in both forms."""
    pairs = []
    for xml in [SAMPLES / "segmenter.xml", *sorted(CORPUS.glob("layers/*/model.xml") if CORPUS else ())]:
        paths = [xml]
        try:
            irkit.convert(xml, ir_version=11).save(folder / "modern.xml")
            paths.append(folder / "modern.xml")
        except irkit.IrkitError:
            pass
        pairs += [(path.read_bytes(), path.with_suffix(".bin").read_bytes()) for path in paths]
    return pairs


def run_case(pairs, number, folder):
    """Yields each stage with "passed", "refused", or the exception that should not have come out."""
    xml, weights = mutate(*pairs[number // 3 % (len(pairs) if number % 3 else 2)], seed=number)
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
    pairs, tally, faults = seed_pairs(options.folder), Counter(), Counter()
    end = time.monotonic() + 60 * options.minutes
    for number in range(options.first, options.first + options.count):
        if time.monotonic() > end:
            break
        (options.folder / "number.txt").write_text(str(number))
        faulthandler.dump_traceback_later(SECONDS_FOR_A_CASE, exit=True)
        for stage, outcome in run_case(pairs, number, options.folder):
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
