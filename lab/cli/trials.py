"""Turn the options that commands share into a `Trial` for each case."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from lab.case.extras import with_extras
from lab.case.lookup import find_case, load_target
from lab.case.model import Case, Pins, Signature
from lab.case.onnx import ModelOptions, is_model, named_dimensions
from lab.case.tests import in_tvm_tests
from lab.cli import inputs
from lab.cli.options import BatchOptions, EnvironmentOptions, RunOptions, SandboxOptions
from lab.environment.source.options import SourceOptions
from lab.errors import InputError, did_you_mean
from lab.settings import Settings
from lab.trial import Trial
from lab.trial.record import target_of

if TYPE_CHECKING:
    from lab.project.patch import Patch


@dataclass(frozen=True)
class TrialFactory:
    """Creates the trial for any case from the command-line options.

    The options are validated when the factory is created, so a bad option is reported only once.
    """

    settings: Settings
    options: RunOptions
    pins: Pins
    signature: Signature | None
    env: dict[str, str] = field(repr=False)
    model_options: ModelOptions
    patch: "Patch | None"

    @classmethod
    def of(cls, given: EnvironmentOptions, patch_file: Path | None = None) -> Self:
        """Validate the `given` options, and return a factory that applies them."""
        options = given if isinstance(given, RunOptions) else RunOptions(**vars(given))
        return cls(
            given.settings(),
            options,
            inputs.validated(
                Pins,
                packages=options.packages or (),
                python=options.python,
                llvm=options.llvm,
                cuda=options.cuda,
            ),
            None if options.match is None else inputs.validated(Signature, output=options.match),
            inputs.parse_env(options.env or ()),
            _model_options(options),
            _read_patch(given.patch if isinstance(given, BatchOptions) else patch_file),
        )

    def for_case(self, case: Case, tvm: str | None = None, tests_at: str | None = None) -> Trial:
        """Return the trial that runs `case` on the TVM version `tvm`, with the options applied.

        If the case is one of TVM's own tests, its file is taken from the version that `--test-from`
        names, or else from `tests_at`, `tvm` or the latest release.
        """
        options = self.options
        if not case.files or (options.test_from and in_tvm_tests(case.path)):
            from lab.trial.tvm_tests import case_from_history

            ref = options.test_from or tests_at or tvm or "latest"
            case = case_from_history(case, self.settings, ref)
        case = with_extras(case, options.files or (), self.env, options.arguments or ())
        return Trial(
            self.model_options.apply(case),
            tvm=tvm,
            variant=options.variant,
            pins=self.pins,
            device=options.device,
            signature=self.signature,
            require_gpu=options.require_gpu,
            source=SourceOptions(options.profile) if options.profile else None,
            patch=self.patch,
        )

    def for_target(self, target: str, tvm: str | None = None, repeat: int = 1) -> Trial:
        """Return the trial for the single case that the command-line `target` names."""
        case = find_case(target, self.settings)
        self.check_cases([case])
        return replace(self.for_case(case, tvm), repeat=repeat)

    def check_targets(self, paths: Sequence[Path]) -> None:
        """Load the cases at `paths`, and raise InputError for a model option that fits none."""
        cases = []
        for path in paths if self.model_options != ModelOptions() else ():
            with suppress(InputError):  # The batch run reports a case that does not load.
                cases.append(load_target(path))
        self.check_cases(cases)

    def check_cases(self, cases: Sequence[Case]) -> None:
        """Raise InputError if an ONNX model option fits none of `cases`, which suggests a typo."""
        if self.model_options == ModelOptions() or not cases:
            return
        models = list(filter(is_model, cases))
        if not models:
            raise InputError(
                "--inputs, --dim, --rtol, --atol and --frontend are for ONNX models, and no "
                "target is one.",
                "Leave them out.",
            )
        known = {
            name for model in models if self.model_options.dims for name in named_dimensions(model)
        }
        if name := min(self.model_options.dims.keys() - known, default=None):
            names = f"The names are: {', '.join(sorted(known))}." if known else "Leave it out."
            raise InputError(
                f"--dim: no model has a dimension named {name}.", did_you_mean(name, known) + names
            )


def keep_folder_of(case: Case, keep: Path) -> Path:
    """Return the subfolder of `--keep` for this case, for use when several cases are run."""
    return keep / re.sub(r"[^\w.-]", "_", target_of(case)).lstrip("._")


def _read_patch(path: Path | None) -> "Patch | None":
    if path is None:
        return None
    from lab.project.patch import Patch

    return Patch.from_file(path)


def _model_options(options: SandboxOptions) -> ModelOptions:
    path = options.inputs and options.inputs.expanduser().absolute()
    return ModelOptions(
        path,
        inputs.parse_dimensions(options.dims or ()),
        options.rtol,
        options.atol,
        options.frontend,
    )
