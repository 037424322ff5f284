"""What `irkit.profile` returns."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class LayerProfile:
    """A layer that was fused into another keeps its own FLOPs. Its time and bytes are that other layer's."""

    name: str
    type: str
    kernel: str
    """What ran; "fused" if it ran inside another layer, and "none" if it needed no work, as a Reshape often does."""
    fused: tuple[str, ...]
    """The layers that were fused into this one."""
    fused_into: str | None
    seconds: float
    share: float
    """Of the time of all layers."""
    flops: int
    """By the layer's definition, whatever the kernel saves. A multiply-add counts 2."""
    fused_flops: int
    bytes_read: int
    """Inputs and weights, each counted once."""
    bytes_written: int
    bytes: int
    intensity: float | None
    """FLOPs for each byte. This and `gflops` include `fused_flops`."""
    gflops: float | None
    """GFLOP/s."""
    memory_bound: bool | None
    """Whether moving its bytes at the machine's bandwidth takes longer than its FLOPs at the machine's peak."""
    precision: str | None = None
    """What it computed in, such as "FP32" or "INT8". None if it needed no work."""


@dataclass(frozen=True)
class TypeTotal:
    type: str
    layers: int
    seconds: float
    share: float
    flops: int
    bytes: int


@dataclass(frozen=True, repr=False)
class Profile:
    layers: list[LayerProfile]
    """In running order, without Results, constants and what they alone make. An input is listed if it is copied."""
    run_seconds: float
    """The time of an ordinary run, measured in turns with the layers."""
    precision: str
    threads: int
    peak_gflops: float
    """This machine's, with as many threads."""
    bandwidth: float
    """This machine's, in bytes a second."""
    peak_memory: int
    """The bytes that a run holds: inputs, outputs, the shared memory of the tensors between, and packed weights."""
    notes: list[str]

    @property
    def seconds(self) -> float:
        return sum(layer.seconds for layer in self.layers)

    @property
    def flops(self) -> int:
        return sum(layer.flops for layer in self.layers)

    @property
    def layers_after_fusion(self) -> int:
        return sum(layer.memory_bound is not None for layer in self.layers)

    @property
    def types(self) -> list[TypeTotal]:
        """Totals by type, the slowest first."""
        groups: defaultdict[str, list[LayerProfile]] = defaultdict(list)
        for layer in self.layers:
            groups[layer.type].append(layer)
        totals = [
            TypeTotal(
                kind,
                len(layers),
                sum(layer.seconds for layer in layers),
                sum(layer.share for layer in layers),
                sum(layer.flops for layer in layers),
                sum(layer.bytes for layer in layers),
            )
            for kind, layers in groups.items()
        ]
        return sorted(totals, key=lambda total: total.seconds, reverse=True)

    def to_dict(self) -> dict[str, Any]:
        """The profile as `--json` prints it."""
        return {
            "seconds": self.seconds,
            "flops": self.flops,
            "layers_before_fusion": len(self.layers),
            "layers_after_fusion": self.layers_after_fusion,
            "types": [asdict(total) for total in self.types],
            **asdict(self),
        }

    def __repr__(self) -> str:
        return f"<Profile of {len(self.layers)} layers: {self.seconds * 1e3:.3g} ms>"

    def __str__(self) -> str:
        from irkit.reporting.profile_view import profile_text

        return profile_text(self)

    def _repr_html_(self) -> str:
        from irkit.reporting.profile_view import profile_cell

        return profile_cell(self)
