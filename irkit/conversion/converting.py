"""`convert`: another IR version, the ops of an older release, or another precision."""

from dataclasses import dataclass, field

from irkit.checker.device import Release, release_title
from irkit.checker.profiles import resolve_target
from irkit.conversion.downgrading import LAST_OPSET_OF_2022, downgrade, downgrade_for
from irkit.conversion.legacy_versions import as_legacy_version
from irkit.conversion.precision import with_precision
from irkit.conversion.stateless import Stateless, ignored_initial_values
from irkit.conversion.stripping import STRIPPED, is_quantized, strip_quantization
from irkit.conversion.versions import as_v10, as_v11, for_readers_of_2022, require_static_inputs
from irkit.errors import InputError, UnsupportedError
from irkit.ir.element_types import F16, F32, ElementType, find_element_type
from irkit.ir.graph import remove_unused, require_sound_structure
from irkit.ir.model import FIRST_MODERN_VERSION, Model
from irkit.legacy.upgrade import upgrade
from irkit.loading import ModelSource, as_model
from irkit.ops.table import find_op

LAST_OPSET_OF_V10 = 7
_WRITTEN_VERSIONS = (2, 3, 4, 5, 6, 7, 10, 11)


@dataclass
class Conversion:
    model: Model
    notes: list[str] = field(default_factory=list)
    rounds_weights: bool = False
    strips_quantization: bool = False

    @property
    def exact(self) -> bool:
        return not (self.rounds_weights or self.strips_quantization)


def convert(
    model: ModelSource,
    ir_version: int | None = None,
    release: str | None = None,
    precision: str | None = None,
    *,
    strip_quantization: bool = False,
    stateless: bool = False,
) -> Model:
    """A model in another IR version or precision, with the same input and output names.

    ir_version: 10 or 11; for a legacy file also 3 to 7. None keeps it, unless the release needs another.
    release: an OpenVINO release such as "2021.4", which must be able to read the result.
    precision: "fp16" or "fp32", for the weights. One that would overflow FP16 is refused by name.
    strip_quantization: makes a float model of a quantised one. That is not exact.
    stateless: turns each variable into an input and an output, after the model's own. One that only keeps what the
        first call made of the inputs is made again at every call instead.
    """
    return conversion(as_model(model), ir_version, release, precision, strip_quantization, stateless=stateless).model


def conversion(
    model: Model,
    ir_version: int | None,
    release: str | None,
    precision: str | None,
    strips: bool,
    *,
    stateless: bool = False,
) -> Conversion:
    require_sound_structure(model)
    # Every release has a CPU plugin, and all plugins share the reader.
    target, kind = None if release is None else resolve_target("cpu", release), _float_type(precision)
    reader = target.facts if target else None
    version = choose_version(model, ir_version, reader)
    done = Conversion(model, rounds_weights=kind == F16, strips_quantization=strips and is_quantized(model))
    if stateless:
        state = Stateless(model)
        done.model, done.notes = state.convert(), list(state.notes())
    if version >= FIRST_MODERN_VERSION and model.is_legacy:
        done.model, left_out = modernised(done.model)
        done.notes += left_out
        _require_standard_ops(done.model)
    if done.strips_quantization:
        done.model = strip_quantization(done.model)
        done.notes.append(STRIPPED)
    if version >= FIRST_MODERN_VERSION:
        done.model = _downgraded(done.model, version, reader)
    if kind:
        done.model = with_precision(done.model, kind)
    done.model = written_for(done.model, version, reader)
    done.notes += ignored_initial_values(done.model, reader)
    if target and target.stand_in_note:
        done.notes.append(target.stand_in_note)
    return done


def _float_type(precision: str | None) -> ElementType | None:
    kind = find_element_type(precision) if isinstance(precision, str) else None
    if precision is not None and kind not in (F16, F32):
        raise InputError(f"The precision must be FP16 or FP32, not {precision!r}.")
    return kind


def choose_version(model: Model, asked: int | None, reader: Release | None) -> int:
    """The version asked for; else the model's own, if the release reads it; else the release's newest."""
    if asked is not None and (asked not in _WRITTEN_VERSIONS or not isinstance(asked, int)):
        raise InputError(f"The IR version must be 10 or 11, or 3 to 7 for a legacy file, not {asked!r}.")
    version = asked or model.ir_version
    if reader and version not in reader.ir_versions:
        if asked:
            known = ", ".join(f"v{each}" for each in reader.ir_versions)
            raise InputError(f"{release_title(reader.name)} does not read IR v{asked}. It reads {known}.")
        version = max(reader.ir_versions)
    if version < FIRST_MODERN_VERSION and not model.is_legacy:
        needs = f"{release_title(reader.name)} reads only legacy IR, and " if reader and not asked else ""
        raise UnsupportedError(
            f"{needs}irkit cannot turn IR v{model.ir_version} into v{version}. "
            "Use IR v10, which releases from 2020.1 on read."
        )
    return version


def modernised(model: Model) -> tuple[Model, list[str]]:
    """A legacy model in IR v11, and notes on what that leaves out."""
    upgraded = upgrade(model)
    remove_unused(upgraded.model)
    return upgraded.model, list(upgraded.notes)


def _require_standard_ops(model: Model) -> None:
    custom = [layer for layer in model.layers if layer.version is None]
    if custom:
        listed = ", ".join(dict.fromkeys(f"{layer.type} (layer {layer.name!r})" for layer in custom[:8]))
        remark = " A type from irkit.register_layer runs, but OpenVINO would not know it."
        known = remark if any(map(find_op, custom)) else ""
        message = f"IR v10 and v11 have no op for: {listed}.{known} Cut them off with `irkit cut`."
        raise UnsupportedError(message).at(custom[0].name)


def _downgraded(model: Model, version: int, reader: Release | None) -> Model:
    who = f"OpenVINO {release_title(reader.name)}" if reader else "A release of IR v10"
    opsets = [reader.opset] if reader and reader.opset else []
    if version == 10 and (reader or model.ir_version > 10):
        require_static_inputs(model, "IR v10")
        opsets.append(LAST_OPSET_OF_V10)
    if not opsets:
        return model
    return (downgrade_for(model, reader, min(opsets)) if reader else downgrade(model, min(opsets))).whole(who)


def written_for(model: Model, version: int, reader: Release | None) -> Model:
    """A copy of a model whose ops the release has, spelled as that IR version and release need."""
    if model.is_legacy:
        if reader is None and version == model.ir_version:
            return model.copy()
        return as_legacy_version(model, version, weights_as_inputs=reader is None or reader.opset is not None)
    if version == 10:
        return as_v10(model)
    is_old = reader and (reader.opset or 0) <= LAST_OPSET_OF_2022
    return for_readers_of_2022(as_v11(model)) if is_old else as_v11(model)
