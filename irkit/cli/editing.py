"""What every command that writes a model shares: refuse to overwrite, verify, and only then write."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import click

from irkit.analysis.open_sizes import open_inputs
from irkit.analysis.summary import described
from irkit.cli.common import (
    EXIT_FINDINGS,
    PATH,
    Decorator,
    force_option,
    gathered,
    json_option,
    print_json,
    refuse_overwrite,
)
from irkit.cli.feeding import Feeding, data_options
from irkit.errors import InputError, IrkitError, ModelError, UnsupportedError
from irkit.ir.graph import has_weights
from irkit.ir.model import Model, Tensor
from irkit.ir.writer import saved_paths
from irkit.linter.changes import findings_on_changes
from irkit.linter.findings import Finding
from irkit.loading import load
from irkit.reporting.sheet import Advice, Sheet, said
from irkit.reporting.terminal import conclusion_text
from irkit.text import printable
from irkit.verify.proof import Arrays, Verification, verify
from irkit.verify.tolerances import EXACT

Check = Callable[[Arrays | None, float], Verification]
"""Takes the data given with -i, if any, and the tolerance."""
ModelCheck = Callable[..., Verification]
"""Is called as `verify` is, with the edited model as it reads back from disk."""
_FINDINGS_SHOWN = 10
_METHODS = {"run": "by a run", "structure": "by structure", "none": "no"}


@dataclass(frozen=True)
class Editing:
    """The options of `editing_options`. A command that writes one IR model needs only `finish`."""

    target: Path
    force: bool
    no_verify: bool
    rtol: float | None
    as_json: bool
    feeding: Feeding

    def claim(self, paths: Iterable[Path]) -> None:
        """Call this first, so that nobody waits for a verification whose result cannot be written."""
        refuse_overwrite(paths, self.force)

    def verification(self, before: Model, check: Check, *, tolerance: float = EXACT) -> Verification:
        if before.weights_file is not None and not has_weights(before):
            return Verification.skipped(f"The result is not verified, since {before.weights_file.path} is missing.")
        if self.no_verify:
            return Verification.skipped("The result is not verified, as --no-verify asks.")
        fed = self.feeding.feed(before) if self.feeding.files or self.feeding.seed else None
        try:
            found = check(fed.arrays if fed else None, tolerance if self.rtol is None else self.rtol)
        except (UnsupportedError, ModelError, InputError) as error:
            takes_sizes = "input_shape" in click.get_current_context().params
            is_guessed = takes_sizes and not self.feeding.files and open_inputs(before)
            sizes = " or sizes that fit together with --input_shape" if is_guessed else ""
            raise IrkitError(
                f"Nothing was written, because the result cannot be verified: {error} "
                f"Give input that the model accepts with -i{sizes}, or pass --no-verify to write it unproven."
            ) from error
        return replace(found, remark=" ".join([found.remark, *fed.model_info_lines]).strip()) if fed else found

    def conclude(
        self,
        verification: Verification,
        write: Callable[[], Sequence[Path]],
        sheet: Sheet,
        details: Mapping[str, object],
        findings: Sequence[Finding],
        show: Callable[[Sheet], Path] | None = None,
    ) -> None:
        """Writes and reports: `sheet` as text, or `details` as JSON. A mismatch writes nothing, and exits with 1.

        `findings` are lint's, on the layers that the command changes. `show` writes the finished sheet as a page.
        """
        written = list(write()) if verification.ok else []
        sheet = replace(
            sheet,
            figures=[*sheet.figures, ("Verified", _METHODS[verification.method])],
            notes=[*sheet.notes, *map(Advice, _finding_lines(findings)), Advice(str(verification))],
        )
        if show and written:
            written.append(show(sheet))
        if self.as_json:
            paths = list(map(str, written))
            outcome = {"ok": verification.ok, "written": paths, "verification": verification.to_dict()}
            print_json({**outcome, "findings": [each.to_dict() for each in findings], **details})
        else:
            click.echo(conclusion_text(sheet))
            click.echo(printable(f"Wrote {', '.join(map(str, written))}." if written else "Nothing was written."))
        if not verification.ok:
            raise click.exceptions.Exit(EXIT_FINDINGS)

    def finish(
        self,
        before: Model,
        after: Model,
        check: ModelCheck = verify,
        *,
        notes: Iterable[str] = (),
        tolerance: float = EXACT,
        details: Mapping[str, object] | None = None,
        fed: Model | None = None,
        loaded: Model | None = None,
    ) -> None:
        """Verifies `after`, and saves it as the .xml given with -o. The data of -i is for `fed`, else for `before`.

        `loaded` is the user's file, where `before` is an edit of it already.
        """
        self.claim(saved_paths(self.target))

        def check_as_saved(given: Arrays | None, allowed: float) -> Verification:
            with tempfile.TemporaryDirectory(prefix="irkit-", ignore_cleanup_errors=True) as folder:
                after.save(trial := Path(folder, "trial.xml"))
                return check(before, load(trial), given, tolerance=allowed)

        def write() -> Sequence[Path]:
            after.save(self.target)
            return saved_paths(self.target)[: 2 if has_weights(after) else 1]

        notes = list(notes)
        if not has_weights(after):
            notes.append(f"Copy the original .bin, unchanged, to {saved_paths(self.target)[1]} to complete the model.")
        lines = [
            f"Layers:  {len(before.layers)} -> {len(after.layers)}",
            f"Inputs:  {_listed(after.inputs)}",
            f"Outputs: {_listed(after.outputs)}",
            *notes,
        ]
        summary = {"layers": len(after.layers), "inputs": _records(after.inputs), "outputs": _records(after.outputs)}
        verification = self.verification(fed or before, check_as_saved, tolerance=tolerance)
        findings = findings_on_changes(loaded or before, [after])
        self.conclude(verification, write, said(lines), {**summary, "notes": notes, **(details or {})}, findings)


def _finding_lines(findings: Sequence[Finding]) -> Iterator[str]:
    for each in findings[:_FINDINGS_SHOWN]:
        yield f"Lint {each.severity} [{each.rule}] on {each.layer!r}, which this command changes: {each.message}"
    if len(findings) > _FINDINGS_SHOWN:
        yield f"Lint has {len(findings) - _FINDINGS_SHOWN} more on the changed layers; --json lists them all."


def _listed(tensors: Sequence[Tensor]) -> str:
    return ", ".join(f"{tensor.name} {tensor.shape_text}" for tensor in tensors) or "none"


def _records(tensors: Sequence[Tensor]) -> list[dict[str, object]]:
    return [described(tensor) for tensor in tensors]


def editing_options(target_help: str = "The .xml to write.") -> Decorator:
    """Adds -o, --force, --no-verify, --rtol, -i, --seed and --json. The command gets them as one `editing`."""
    rtol_help = "The difference that verification allows, as a share of the size of the values."
    return gathered(
        "editing",
        Editing,
        target=click.option("-o", "target", type=PATH, required=True, help=target_help),
        force=force_option,
        no_verify=click.option(
            "--no-verify", "--no_verify", is_flag=True, help="Write without running before and after."
        ),
        rtol=click.option("--rtol", type=click.FloatRange(min=0), help=rtol_help),
        feeding=data_options,
        as_json=json_option,
    )
