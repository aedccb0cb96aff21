"""What the command line adds to a case: files, variables and arguments."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lab.case.files import Contents
from lab.case.model import Case
from lab.case.private import Secrets, is_private
from lab.errors import InputError, require_type


def with_extras(
    case: Case,
    paths: Sequence[Path] = (),
    env: Mapping[str, str] | None = None,
    arguments: Sequence[str] = (),
) -> Case:
    """`case` with what `--file`, `--env` and `--` add. These override the case's own."""
    env = dict(env or {})
    require_type("arguments", arguments, list | tuple)
    if not (paths or env or arguments):
        return case
    contents = Contents(dict(case.files), dict(case.links), list(case.folders))
    for path in paths:
        contents.add_given(Path(path), _name_of(Path(path), case, arguments))
    script = case.spec.script
    if contents.files[script] not in (case.files[script], case.path.resolve()):
        raise InputError(f"--file: {script} would replace the script.", "Rename that file.")
    variants = {
        name: variant.replace(
            env={**variant.env, **env}, arguments=tuple(arguments) or variant.arguments
        )
        for name, variant in case.spec.variants.items()
    }
    spec = case.spec.replace(
        env={**case.spec.env, **env},
        arguments=tuple(arguments) or case.spec.arguments,
        variants=variants,
    )
    private = {
        name: value
        for name, value in env.items()
        if is_private(name, value) and value != case.spec.env.get(name)
    }
    pairs = [("--file", str(path)) for path in paths]
    pairs += (("--env", name if name in private else f"{name}={env[name]}") for name in env)
    pairs += (("--arg", argument) for argument in Secrets(private).hide_each(arguments))
    return replace(
        case,
        spec=spec,
        flags=(*case.flags, *(word for pair in pairs for word in pair)),
        private_env=(*case.private_env, *private),
        **vars(contents),
    )


def _name_of(path: Path, case: Case, arguments: Sequence[str]) -> str:
    """Where the script looks for it: as an argument names it, or else from the script's folder."""
    home = case.home
    typed = any(Path(word.rpartition("=")[2]) == path for word in arguments)
    place = path.parent.resolve() / path.name if path.name not in ("", "..") else path.resolve()
    for root in (Path.cwd(), home) if typed else (home, Path.cwd()):
        if place.is_relative_to(root.resolve()):
            return place.relative_to(root.resolve()).as_posix()
    return place.name
