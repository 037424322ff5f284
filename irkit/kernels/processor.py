"""The processor that kernels are built for, and the register tiles that fit it."""

import os
from dataclasses import dataclass
from functools import cache

import numpy as np
from llvmlite import binding

from irkit.kernels.llvm_pages import release_llvm


@dataclass(frozen=True)
class Processor:
    triple: str
    name: str
    features: str
    lanes: int
    """Floats in a vector."""
    registers: int
    checked: bool
    """Whether kernels check every access against the bounds of its buffer."""
    is_simulated: bool = False
    """Whether a test has asked for the tiles of another processor."""

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def converts_half(self) -> bool:
        return self.has("f16c") or self.triple.startswith(("aarch64", "arm64"))

    @property
    def has_vnni(self) -> bool:
        return self.has("avx512vnni") or (self.has("avxvnni") and self.lanes < 16)

    @property
    def multiplies_bytes(self) -> bool:
        """Whether one instruction adds four exact products of bytes to each lane."""
        return self.has_vnni or self.has("dotprod") or self.is_simulated

    def items_have_sign(self, per_word: int) -> bool:
        """Those of the data. Bytes have one only where that instruction wants it. The weights always have one."""
        return per_word == 2 or (self.lanes == 4 and not self.has_vnni)

    def item_range(self, per_word: int) -> range:
        count = 1 << 32 // per_word
        return range(-count // 2, count // 2) if self.items_have_sign(per_word) else range(count)

    def word_cost(self, per_word: int) -> float:
        """The time to multiply and add a vector of words, over that for a vector of floats."""
        if self.has_vnni or (per_word == 4 and self.multiplies_bytes):
            return 1.0
        return 1.3 if self.is_x86 else 3.0  # vpmaddwd needs an addition, and plain arithmetic takes each word apart

    @property
    def panel(self) -> int:
        """The vectors of output channels in a full register tile."""
        return 4 if self.registers == 32 else 2

    def tile_heights(self, vectors: int) -> tuple[int, int]:
        """The pixels in a short and a tall tile. It takes eight sums to hide the latency of a multiply-add."""
        return (4, 6) if vectors == self.panel else (8, 8)

    @property
    def instructions(self) -> str:
        if self.is_x86:
            return {16: "AVX-512", 8: "AVX2" if "+avx2" in self.features else "AVX"}.get(self.lanes, "SSE")
        return "NEON" if self.registers == 32 else "plain"


def _host_features() -> str:
    """LLVM does not report ARM's dot product, but NumPy does."""
    try:
        features = [binding.get_host_cpu_features().flatten()]
    except RuntimeError:
        features = []
    extensions = np.show_config("dicts").get("SIMD Extensions", {})
    if "ASIMDDP" in (*extensions.get("baseline", ()), *extensions.get("found", ())):
        features.append("+dotprod")
    return ",".join(filter(None, features))


@cache
def processor() -> Processor:
    """Follows Numba's own settings: NUMBA_CPU_NAME, NUMBA_CPU_FEATURES and NUMBA_BOUNDSCHECK."""
    triple = binding.get_process_triple()
    name = os.environ.get("NUMBA_CPU_NAME") or binding.get_host_cpu_name()
    is_generic = os.environ.get("NUMBA_CPU_NAME", "").lower() == "generic"
    features = os.environ.get("NUMBA_CPU_FEATURES", "" if is_generic else _host_features())
    present = {each[1:] for each in features.split(",") if each.startswith("+")}
    if "avx512f" in present:
        lanes, registers = 16, 32
    elif present & {"avx", "avx2"}:
        lanes, registers = 8, 16
    else:
        lanes, registers = 4, 32 if triple.startswith(("aarch64", "arm64")) else 16
    if shape := os.environ.get("IRKIT_TEST_VECTORS"):  # "16x32" runs AVX-512's tiles on any processor, slowly
        lanes, registers = map(int, shape.split("x"))
    checked = os.environ.get("NUMBA_BOUNDSCHECK", "0") not in ("", "0")
    release_llvm()
    return Processor(triple, name, features, lanes, registers, checked, bool(shape))


def new_target_machine() -> binding.TargetMachine:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    cpu = processor()
    target = binding.Target.from_triple(cpu.triple)
    # The same choice as Numba's: what LLVM's in-memory linker can relocate.
    relocation = "static" if target.name.startswith("x86") else "pic" if target.name.startswith("ppc") else "default"
    return target.create_target_machine(cpu.name, cpu.features, 2, relocation, "jitdefault", jit=True)
