"""The command that cures a refused model. It is tried in memory first, so that what is said of it is true."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from irkit.analysis.cost import share_of_flops
from irkit.analysis.model_info import asked_in_words
from irkit.analysis.open_sizes import input_shape_argument, open_inputs
from irkit.checker.cuts import USEFUL_SHARE, model_words
from irkit.checker.device import release_title
from irkit.checker.memory import MEMORY_RULE
from irkit.checker.profiles import Target, planned_release, resolve_target
from irkit.checker.verdicts import DeviceFinding, device_findings
from irkit.errors import IrkitError, UnsupportedError, WeightsError
from irkit.fitting.fitting import fit
from irkit.fitting.parts import HOST, wanted_names
from irkit.fitting.plan import Plan
from irkit.ir.bounds import example_shape
from irkit.ir.graph import has_weights
from irkit.ir.model import Model
from irkit.ir.state import variables
from irkit.linter.findings import Finding
from irkit.ops.base import Undetermined
from irkit.surgery.reshaping import reshape
from irkit.text import counted, shell_command

OPEN_INPUT = "dynamic-input"
"""How the rules about an input's open sizes begin."""
UNREAD = ("ir-version", "opset", "unread-type")
"""The rules at which the reader stops. `irkit convert` mends them."""
_BEYOND_EVERY_COMMAND = ("release", MEMORY_RULE)
_START_AGAIN = "Start again from the original file, or export the model anew."
_YOUR_SIZES = "The command's sizes are examples: put in those that you need."
_UNPROVEN = "Given the .bin, this command converts the model, rewrites what it can, and leaves the rest to the host."


@dataclass(frozen=True)
class Cure:
    message: str
    """What the command does, or why there is none."""
    command: str | None = None
    hosted: frozenset[str] | None = None
    """The names of the layers that the command leaves to the host for being refused. None if no trial succeeded."""
    is_fit: bool = False
    is_proven: bool = False
    """Whether the trial had the .bin. Without it, layers go to the host that a rewrite would have cured."""
    resized: frozenset[str] = frozenset()
    """The names of the input layers that need fixed sizes."""

    def treatment(self, error: Finding) -> str | None:
        """In a word or two, what the command does about an error."""
        if not self.command:
            return None
        if error.layer in self.resized and error.rule.startswith(OPEN_INPUT):
            return "reshape"
        if not self.is_fit:
            return "reshape" if self.is_proven else "unknown"
        if self.is_proven and error.layer in (self.hosted or ()):
            return "host"
        if error.layer is None or error.rule in UNREAD:
            return "convert"
        return "rewrite" if self.hosted is not None and error.layer not in self.hosted else "rewrite or host"


def find_cure(model: Model, target: Target, errors: Sequence[Finding]) -> Cure:
    """`errors` are the device's and lint's."""
    if fault := next((each for each in errors if not isinstance(each, DeviceFinding)), None):
        return Cure(f"The file is broken, whatever the device. {fault.next_step or _START_AGAIN}")
    if hopeless := next((each for each in errors if each.rule in _BEYOND_EVERY_COMMAND), None):
        return Cure(f"No conversion or cut cures this. {hopeless.next_step}")
    inputs = frozenset(model.layer(each.ref.layer).name for each in open_inputs(model))
    if any(each.rule.startswith(OPEN_INPUT) and each.layer in inputs for each in errors):
        return replace(_with_sizes(model, target), resized=inputs)
    return _by_fitting(model, model, target)


def reshape_command(model: Model) -> str:
    return shell_command(["irkit", "reshape", *model_words(model), *input_shape_argument(model), "-o", "static.xml"])


def _with_sizes(model: Model, target: Target) -> Cure:
    untried = "The device needs fixed sizes. Put those that you need into this command, and check its result."
    if any(model.layer(each.ref.layer).has_any_rank for each in model.inputs):
        return Cure(untried, reshape_command(model))
    try:
        sized = reshape(model, {each.name: example_shape(each.bounds) for each in open_inputs(model)})
    except (WeightsError, Undetermined):
        return Cure(f"{untried} It needs the .bin.", reshape_command(model))
    except UnsupportedError as error:
        return Cure(f"The device needs fixed sizes, and `irkit reshape` cannot set them. {error}")
    except IrkitError as error:
        return Cure(f"{untried} The example sizes do not work. {error}", reshape_command(model))
    if not _passes(sized, target):
        return _by_fitting(model, sized, target)
    message = f"This command fixes the input's sizes, and the device then takes the model. {_YOUR_SIZES}"
    return Cure(message, reshape_command(model), frozenset(), is_proven=True)


def _by_fitting(model: Model, sized: Model, target: Target) -> Cure:
    """`sized` is the model itself, or the model at example sizes."""
    release = (target.chosen_because and planned_release(target.profile, target.argument)) or target.release
    try:
        plan = fit(sized, target.argument, release)
    except (WeightsError, Undetermined):
        plan = None
    except IrkitError as error:
        return Cure(f"`irkit fit` cannot cure this{'' if sized is model else ', even with --input_shape'}. {error}")
    is_proven = plan is not None and has_weights(model)
    sentences, sizes = [_outcome(plan, sized) if plan and is_proven else _UNPROVEN], []
    if sized is not model:
        sentences.append(_YOUR_SIZES)
        sizes = input_shape_argument(model)
    if release != target.release:
        sentences.append(f"It plans for {release_title(release)}, for which a .blob can be made offline.")
    if plan and not all(_passes(part.model, target) for part in plan.parts if part.device != HOST):
        sentences.append(f"Check its parts with --release {release}.")
    if planned_release(target.profile, target.argument) and (asked := asked_in_words(model)):
        sentences.append(f"For a camera's raw pixels, first fold in the {asked} with `irkit preprocess`.")
    options = ["-d", target.argument, "--release", release, *sizes, "-o", "fitted"]
    command = shell_command(["irkit", "fit", *model_words(model), *options])
    return Cure(" ".join(sentences), command, _hosted(plan, model) if plan else None, is_fit=True, is_proven=is_proven)


def _passes(model: Model, target: Target) -> bool:
    """Whether the user's check, typed again, passes this model. With no --release, the file decides which it is."""
    again = resolve_target(target.argument, None, model) if target.chosen_because else target
    return all(each.severity != "error" for each in device_findings(model, again))


def _outcome(plan: Plan, sized: Model) -> str:
    if all(part.device != HOST for part in plan.parts):
        return "This command converts or rewrites what is refused, so that the whole model runs on the device."
    outcome = (
        f"This command keeps every output. It makes {counted(len(plan.parts), 'part')} for the device and the host, "
        f"with {share_of_flops(plan.device_share, sized)} on the device."
    )
    if plan.device_share >= USEFUL_SHARE:
        return outcome
    if variables(sized):
        return f"{outcome} Its state ties the rest to the host: try `irkit convert --stateless`, and check that."
    return f"{outcome} The host alone may well be faster."


def _hosted(plan: Plan, model: Model) -> frozenset[str]:
    """A refused input or constant is in a host's part, but not among the changes."""
    moves = [change for change in plan.changes if change.action == "host"]
    inputs = wanted_names(model)
    layers = (layer for part in plan.parts if part.device == HOST for layer in part.model.layers)
    held = {layer.name_in_file for layer in layers if not layer.is_input or layer.name in inputs}
    light = {change.layer for change in moves if not change.refused}
    return frozenset(held.union(change.layer for change in moves) - light)
