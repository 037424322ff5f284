"""What each kernel is given: one record of 64-bit words.

A planner fills a field with a number, or with an array that holds one number for each task. Every buffer is followed
by `SLACK` floats that a kernel may read but never uses, so loads need no masks. Stores are exact.
"""

from dataclasses import dataclass, fields
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np

from irkit.kernels.processor import processor

FLOAT, WORD = np.dtype(np.float32), np.dtype(np.int64)


class Field(NamedTuple):
    kind: Literal["value", "buffer", "grid"]
    dtype: np.dtype | None
    """Of the value, or of the buffer's items. Offsets and steps count those. None leaves it to the variant."""


Count = Annotated[Any, Field("value", WORD)]
Real = Annotated[Any, Field("value", FLOAT)]
Floats = Annotated[Any, Field("buffer", FLOAT)]
Integers = Annotated[Any, Field("buffer", WORD)]
Grid = Annotated[Any, Field("grid", FLOAT)]
"""Floats with four steps: one for each of three loops, and one that the record explains."""
AnyGrid = Annotated[Any, Field("grid", None)]

SLACK = 16
SLACK_BYTES = SLACK * FLOAT.itemsize
CACHE_LINE = 64
GRID_STEPS = 4
SLOT_SHIFT = 48
"""An address is a slot of the run's table of bases, shifted by this, plus bytes from that base."""
FAULT_SLOT, SCRATCH_SLOT, ARENA_SLOT, WEIGHTS_SLOT, FIRST_ARRAY_SLOT = range(5)
MOST_BLOCK = 256
"""The most pixels whose addresses a convolution works out at a time."""
DEPTH_GRAIN = 4
"""The depth of a convolution is a multiple of this, or else 1."""

HALF, SHIFT, EARLY_LEVELS, RESIDUAL, SLOPE, FLOOR, CEILING, LATE_LEVELS = (1 << bit for bit in range(8))


@dataclass(kw_only=True, eq=False)
class Record:
    source: ClassVar[str]
    """`module.function` in `irkit.kernels.source`. With a variant, the function builds the kernel from it."""
    variant: Any = None


@cache
def layout(record: Any) -> dict[str, tuple[Field, int]]:
    """The kind and the first word of each field. A checked buffer adds its offset and its size to its address."""
    address = 3 if processor().checked else 1
    widths = {"value": 1, "buffer": address, "grid": address + GRID_STEPS}
    found, word = {}, 0
    for each in fields(record)[1:]:
        field = each.type.__metadata__[0]  # type: ignore[union-attr]
        found[each.name] = field, word
        word += widths[field.kind]
    return found


@dataclass(kw_only=True, eq=False)
class Loops(Record):
    """Three nested loops, outermost first."""

    outer: Count
    middle: Count
    inner: Count


@dataclass(kw_only=True, eq=False)
class Finishing(Loops):
    """What follows the sums of a convolution, in this order, for each flag that is set in `tail`.

    SHIFT adds a second bias, RESIDUAL adds a tensor, SLOPE scales what is negative, and FLOOR and CEILING clamp.
    HALF rounds to binary16 before the first of these and after each. EARLY_LEVELS quantises before the residual, and
    LATE_LEVELS last of all: `early` and `late` have a row for each operand of `fake_quantize`, `level_pitch` apart.
    """

    channels: Count
    y: Grid
    residual: Grid
    bias: Floats
    shift: Floats
    slope: Floats
    scale: Floats
    """Multiplies the sums before the bias is added, in the kernels whose weights cannot hold it."""
    early: Floats
    late: Floats
    level_pitch: Count
    tail: Count
    low: Real
    high: Real
    narrowing: Count = 0
    """If 1 or 2, y holds words of two or four, by whole vectors, and `late` has the operands of `as_items`."""
    residual_narrowing: Count = 0
    residual_step: Real = 1.0
    residual_base: Real = 0.0
    """Likewise the residual may be words. Each item then stands for `item * residual_step + residual_base`."""


@dataclass(kw_only=True, eq=False)
class Convolve(Finishing):
    """y[pixel, n] = sum of x[pixel + taps[t] + k] * w[t, k, n]. The loops are over pixels.

    The variant is the width of a panel of `w`, in vectors. The fourth steps lead from one group to the next.
    `block` pixels meet each panel in turn. The last fields say what to fetch early, and change no result: how far
    ahead in x, and how far that moves with each pixel, and with each turn of `DEPTH_GRAIN`.
    """

    source = "convolution.convolve"
    x: Grid
    w: Floats
    taps: Integers
    tap_count: Count
    depth: Count
    groups: Count
    w_group: Count
    bias_group: Count
    block: Count = MOST_BLOCK
    x_ahead: Count = 0
    x_per_pixel: Count = 0
    x_per_turn: Count = 0


@dataclass(kw_only=True, eq=False)
class ConvolveWords(Convolve):
    """x and w are words, each of two 16-bit or four 8-bit integers. The variant is (vectors, integers in a word).

    The sums have 32 bits, and begin at `starts`. If `is_raw`, they are stored as they are.
    """

    source = "convolution.convolve_words"
    starts: Floats
    is_raw: Count


@dataclass(kw_only=True, eq=False)
class Narrow(Loops):
    """Packs `rint(clip(x * scale + shift, 0, top)) + first` into words. The fourth steps lead along the channels.

    The variant is (integers in a word, planar). Planar tensors are contiguous along the inner loop. Others are along
    the channels, and the words of a whole vector of x are written.
    """

    source = "integers.narrow"
    y: Grid
    x: Grid
    channels: Count
    scale: Real
    shift: Real
    top: Real
    first: Real


@dataclass(kw_only=True, eq=False)
class Depthwise(Finishing):
    """y[pixel, c] = sum of x[pixel + taps[t] + c] * w[c // lanes, t, c % lanes]. The loops are over pixels.

    The variant is 1. The last fields say how far ahead to fetch early.
    """

    source = "convolution.depthwise"
    x: Grid
    w: Floats
    taps: Integers
    tap_count: Count
    x_ahead: Count = 0
    y_ahead: Count = 0


@dataclass(kw_only=True, eq=False)
class DepthwiseWords(Depthwise):
    """x is words, and the variant is the integers in each. A weight is the first of a pair. Else as `ConvolveWords`."""

    starts: Floats
    is_raw: Count = 0


@dataclass(kw_only=True, eq=False)
class NineTaps(Loops):
    """`Depthwise` for three rows of three taps, with a clamp as its only tail. The gaps lie between taps."""

    source = "nine_taps.convolve"
    channels: Count
    y: Grid
    x: Grid
    w: Floats
    bias: Floats
    low: Real
    high: Real
    gap: Count
    row_gap: Count


class Packing(NamedTuple):
    """A panel of narrow weights is a run of groups. A group is a head, then a row of codes for each step in depth.

    The head has a float zero point for each column, and then a scale for each. In a row of 4-bit codes, the first half
    of the columns lies in the low bits of the bytes, and the second half in the high bits.
    """

    bits: int
    has_factors: bool = False

    def head_words(self, width: int) -> int:
        return 2 * width if self.has_factors else 0

    def row_words(self, width: int) -> int:
        return width * self.bits // 32


PACKINGS = {"f32": Packing(32), "f16": Packing(16), "bf16": Packing(16), "u8": Packing(8, True), "u4": Packing(4, True)}


@dataclass(kw_only=True, eq=False)
class WideningProduct(Finishing):
    """y[row, n] = scale[n] * sum of x[row + k] * w[k, n], over `groups` groups of `depth`. The loops are over rows.

    The variant is one of `PACKINGS`. `block` rows meet each panel in turn. `widened` has room for one panel as floats.
    """

    source = "widening.product"
    x: Grid
    w: Floats
    widened: Floats
    groups: Count
    depth: Count
    block: Count


@dataclass(kw_only=True, eq=False)
class LookUp(Loops):
    """y[place, k] = w[k, indices[place]], with w as in `WideningProduct`.

    A negative index counts from the end of the `channels` columns, and one outside them gives zeros.
    """

    source = "widening.look_up"
    y: Grid
    indices: Annotated[Any, Field("grid", WORD)]
    w: Floats
    channels: Count
    groups: Count
    depth: Count


@dataclass(kw_only=True, eq=False)
class WinogradIn(Loops):
    """Turns each patch of x into one row in each plane of `planes`. The loops are over images and their patches.

    The variant is (points, outputs) along one side of a patch, and whether x holds words of two integers.
    """

    source = "winograd.transform_input"
    channels: Count
    x: Grid
    planes: Floats
    plane_step: Count
    patch_step: Count
    dilation: Count


@dataclass(kw_only=True, eq=False)
class WinogradOut(Finishing):
    """The way back from `WinogradIn`, into a map of `height` by `width` pixels."""

    source = "winograd.transform_output"
    planes: Floats
    plane_step: Count
    patch_step: Count
    dilation: Count
    height: Count
    width: Count


@dataclass(kw_only=True, eq=False)
class Rows(Loops):
    """Inside the three loops lies a run of values, along the fourth steps."""

    run: Count
    y: Grid
    x: Grid


@dataclass(kw_only=True, eq=False)
class Copy(Rows):
    """Any steps. It reads nothing beyond x, so x may be the caller's own array."""

    source = "copying.copy"


@dataclass(kw_only=True, eq=False)
class Transpose(Rows):
    """A copy where y is contiguous along the run and x along the inner loop."""

    source = "copying.transpose"


@dataclass(kw_only=True, eq=False)
class Interleave(Rows):
    """A `Transpose` whose run is 2 and whose y has no gaps: a shuffle of two groups of channels."""

    source = "copying.interleave"


@dataclass(kw_only=True, eq=False)
class Map(Rows):
    """y = f(x, a, ..., e), where the variant names f. y is contiguous along the run; operands are too, or constant."""

    source = "elementwise.map_values"
    half: Count
    a: Grid = None
    b: Grid = None
    c: Grid = None
    d: Grid = None
    e: Grid = None


@dataclass(kw_only=True, eq=False)
class Typed(Loops):
    """y = f(x, a, b) along a run, with any steps. The variant names f, its operands' type and the result's.

    It reads nothing beyond its operands.
    """

    source = "typed.apply_typed"
    run: Count
    y: AnyGrid
    x: AnyGrid
    a: AnyGrid
    b: AnyGrid


@dataclass(kw_only=True, eq=False)
class Blend(Rows):
    """y[i] = sum or maximum over t of weights[i, t] * x[(indices[i, t] - origin) * x_step].

    i counts along the loop numbered `along`, or along the run if that is 3. The variant is "sum" or "max".
    """

    source = "blending.blend"
    along: Count
    indices: Integers
    weights: Floats
    tap_count: Count
    origin: Count
    x_step: Count


@dataclass(kw_only=True, eq=False)
class BlendWords(Blend):
    """The maximum of each item of words. The variant is the integers in a word."""

    source = "blending.blend_words"


BLEND_TAPS = {"sum": 2, "max": 3}
"""Taps are read this many at a time, so their count is a multiple of it."""


@dataclass(kw_only=True, eq=False)
class Line(Rows):
    """An op over whole lines of values. The variant is (name, contiguous).

    A contiguous line is the run. Otherwise lines lie along the inner loop, and the run holds many side by side.
    """

    source = "lines.line_kernel"
    first: Real = 0.0
    second: Real = 0.0


@dataclass(kw_only=True, eq=False)
class Attend(Loops):
    """y = softmax(scale * q k' + mask) v. The loops are over heads, and the fourth steps lead from row to row.

    Rows are contiguous: `depth` long in q and k, `width` in v and y, and `keys` in the mask. Query i sees only the
    first `horizon + i` keys.
    """

    source = "attention.attend"
    y: Grid
    q: Grid
    k: Grid
    v: Grid
    mask: Grid
    has_mask: Count
    queries: Count
    keys: Count
    horizon: Count
    depth: Count
    width: Count
    scale: Real
    least_total: Real
    """Under 1. A query that sees no key has shares of 0 divided by this: zeros, or NaN if it is 0."""
    packed_keys: Floats
    packed_values: Floats
    scores: Floats
    """Room for a head's keys and values in whole panels, and for a block's rows of scores with a vector between."""
    zeros: Floats
    """One panel."""


ATTENDING_QUERIES, ATTENDING_VECTORS = 4, 2
"""The register tile of attention: eight sums, which hide the latency of a multiply-add."""
ATTENDING_BLOCK = 32
"""So many queries share each pass over the keys and the values."""


@dataclass(kw_only=True, eq=False)
class Sample(Loops):
    """GridSample's bilinear mode. The loops are over images and pixels; the grid's fourth step leads from x to y."""

    source = "sampling.sample"
    y: Grid
    x: Grid
    grid: Grid
    channels: Count
    height: Count
    width: Count
    aligns_corners: Count
    repeats_border: Count


@dataclass(kw_only=True, eq=False)
class Suppress(Record):
    """Greedy non-maximum suppression. Writes the number of kept boxes to `kept[0]`, and their indices after it."""

    source = "boxes.suppress"
    boxes: Floats
    groups: Integers
    count: Count
    limit: Count
    threshold: Real
    border: Real
    kept: Integers
    notes: Floats
    """Room for six rows of `limit + SLACK` floats."""


@dataclass(kw_only=True, eq=False)
class BinMeans(Record):
    """Position-sensitive average pooling of `count` regions, from [row, column, channel] to [region, channel]."""

    source = "boxes.bin_means"
    x: Floats
    y: Floats
    first_rows: Integers
    """For each region, where its image begins."""
    starts: Integers
    ends: Integers
    """Both are [region, bin, x and y]."""
    count: Count
    grid: Count
    channels: Count
    width: Count


@dataclass(kw_only=True, eq=False)
class Saturate(Record):
    """Does `rounds * SATURATING_SUMS` vector multiply-adds and nothing else, to measure the processor's peak."""

    source = "convolution.saturate"
    rounds: Count
    y: Floats


SATURATING_SUMS = 12


@dataclass(kw_only=True, eq=False)
class Job(Record):
    """Runs steps of a program on thread `thread`, which leads if that is 0 and else waits for a leader.

    All but the counts are plain addresses. A step is three words: the address of its tasks, their number, and the
    words in each. A task is a row of calls. A call is a kernel's address, its own length in words, and its record.
    """

    source = "scheduler.run_job"
    thread: Count = 0
    mailbox: Count = 0
    give_way: Count = 0
    """A C function that lets another thread have the core."""
    steps: Count = 0
    step_count: Count = 0
    threads: Count = 1
    counters: Count = 0
    bases: Count = 0
    """The tables of bases, one for each thread."""
    base_count: Count = 0
    clock: Count = 0
    """C's `timespec_get`. With it, the job returns unfinished after a moment, and goes on from its counters."""


OPEN_JOB, GENERATION, STOPPING, HELPING = 0, 1, 2, 16
"""The words of a mailbox."""
COUNTER_GAP = 16
"""Words between the counters of two threads, so that they share no cache line."""
