"""Selects a variant of a case, fills in what it inherits, and builds the command that runs it."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from packaging.version import Version

from lab.case.fields import Device, Verdict
from lab.case.model import DEFAULT_VARIANT, Attachment, Case, Deviation, Pins, Signature, Variant
from lab.case.tests import entry_points
from lab.errors import InputError, did_you_mean

SEARCH_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH")


@dataclass(frozen=True)
class ResolvedVariant:
    """A case's variant, or the case itself, with all inherited fields filled in."""

    name: str
    script: str
    device: Device
    pins: Pins
    signature: Signature | None
    expect: Verdict | None  # the verdict expected with the variant's own pins
    needs: tuple[Attachment, ...]
    deviations: tuple[Deviation, ...]
    stand_in: bool
    is_port: bool
    test: str | None
    arguments: tuple[str, ...]
    env: dict[str, str]


def needs_pytest(case: Case, variant: ResolvedVariant) -> bool:
    """Return whether the variant's script is started under pytest."""
    script = variant.script
    is_test_file = script in case.files and entry_points(script, case.read(script)).pytest
    return bool(variant.test) or is_test_file


def plain_command(case: Case, variant: ResolvedVariant, pytest: bool | None = None) -> list[str]:
    """Return the command that runs the variant without lab, from a folder that contains the case.

    `pytest` chooses whether the script is started under pytest. None means the way that lab tries
    first.
    """
    target = f"./{variant.script}"
    if needs_pytest(case, variant) if pytest is None else pytest:
        node = f"{target}::{variant.test}" if variant.test else target
        return ["python", "-m", "pytest", "-sq", node, *variant.arguments]
    return ["python", target, *variant.arguments]


def assignments(env: Mapping[str, str]) -> list[str]:
    """Return a shell `NAME=value` assignment for each variable.

    A search path such as `PATH` is prepended to the variable's existing value.
    """
    return [
        f"{name}={shlex.quote(value)}" + f'"${{{name}:+:${name}}}"' * (name in SEARCH_PATHS)
        for name, value in env.items()
    ]


def exports(env: Mapping[str, str]) -> str:
    return "".join(f"export {word}\n" for word in assignments(env))


def command_line(case: Case, variant: ResolvedVariant, pytest: bool | None = None) -> str:
    """Return the shell line that sets the variant's variables and runs it without lab."""
    return " ".join([*assignments(variant.env), shlex.join(plain_command(case, variant, pytest))])


def variant_names(case: Case) -> list[str]:
    return [DEFAULT_VARIANT, *case.spec.variants]


def variant_of(case: Case, name: str | None = None) -> ResolvedVariant:
    """Return the variant called `name` with inherited fields filled in. None means the case itself.

    A port (a variant with `applies_from`) targets a newer TVM than the report does, so it does not
    inherit the case's pins or deviations.
    """
    spec, name = case.spec, name or DEFAULT_VARIANT
    if name not in (names := variant_names(case)):
        raise InputError(
            f"{case.name} has no variant {name!r}.",
            f"{did_you_mean(name, names)}Its variants are {', '.join(names)}.",
        )
    variant = spec.variants.get(name) or Variant(expect=spec.expect)
    is_port = variant.applies_from is not None
    signature = variant.signature or spec.signature
    inherited_needs = () if is_port or variant.without_needs else spec.needs
    return ResolvedVariant(
        name=name,
        script=variant.script or spec.script,
        device=variant.device or spec.device,
        pins=(Pins(tvm=variant.applies_from) if is_port else spec.pins).overlaid(variant.pins),
        signature=signature,
        expect=variant.expect or ("reproduced" if signature else None),
        needs=inherited_needs if variant.needs is None else variant.needs,
        deviations=(*(() if is_port else spec.deviations), *variant.deviations),
        stand_in=variant.stand_in,
        is_port=is_port,
        test=variant.test or spec.test,
        arguments=spec.arguments if variant.arguments is None else variant.arguments,
        env=spec.env | variant.env,
    )


def runnable_variant(case: Case, variant: ResolvedVariant) -> ResolvedVariant:
    """Return `variant`, or the case's `without_needs` variant if a needed file is missing.

    If the case has no such substitute, `variant` is returned regardless.
    """
    if all(need.file in case.files for need in variant.needs):
        return variant
    substitutes = (name for name, other in case.spec.variants.items() if other.without_needs)
    return variant_of(case, next(substitutes, variant.name))


def variant_for(case: Case, tvm_version: Version | None) -> ResolvedVariant:
    """Return the variant whose `applies_from` best fits this TVM version, or else the case itself.

    The best fit is the newest `applies_from` that is not later than `tvm_version`.
    """
    ports = [
        (Version(variant.applies_from), name)
        for name, variant in case.spec.variants.items()
        if variant.applies_from and tvm_version
        if Version(variant.applies_from).release <= (*tvm_version.release, 0)
    ]
    return variant_of(case, max(ports)[1] if ports else None)
