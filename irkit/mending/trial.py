"""Sets a candidate in FP16 against the original in FP32, on the user's samples."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from irkit.errors import InputError
from irkit.ir.model import Model
from irkit.runtime.inputs import Inlet
from irkit.runtime.network import compile
from irkit.verify.differences import Difference, worst
from irkit.verify.judging import Judge, Output
from irkit.verify.tolerances import Tolerance, tolerance


class HalfTrial:
    """Use it within `one_seed`, so that every run draws the same random values."""

    def __init__(self, original: Model, samples: Sequence[Any], allowed: Tolerance | None = None) -> None:
        """Each sample is as `irkit.run` takes it. One array or mapping counts as a list of one."""
        if isinstance(samples, (np.ndarray, Mapping)):
            samples = [samples]
        if not isinstance(samples, Sequence) or isinstance(samples, str) or not samples:
            raise InputError("samples must be a list of one or more inputs, on which the ranges are measured.")
        self.samples = [list(Inlet(original).arrays(each)) for each in samples]
        allowed = allowed or Tolerance(tolerance(original, rounds_weights=True))
        self._ports = original.outputs
        self._judges = [Judge(original, allowed, arrays) for arrays in self.samples]
        self._expected = list(map(compile(original, backend="reference"), self.samples))

    def difference(self, candidate: Model) -> Difference:
        """The worst among all outputs and samples."""
        run, found = compile(candidate, "fp16", backend="reference"), []
        for judge, arrays, expected in zip(self._judges, self.samples, self._expected, strict=True):
            actual = run(arrays)
            outputs = [Output(port.name, port.ref, expected[at], actual[at]) for at, port in enumerate(self._ports)]
            found += judge.differences(outputs)
        return worst(found)
