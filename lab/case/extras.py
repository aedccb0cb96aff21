"""Adds files, environment variables and script arguments from the command line to a case."""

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
    """Return a copy of `case` with extra files, environment variables and script arguments.

    The extras correspond to `--file`, `--env` and `--`, and override the case's own.
    """
    env = dict(env or {})
    require_type("arguments", arguments, list | tuple)
    if not (paths or env or arguments):
        return case
    contents = Contents(dict(case.files), dict(case.links), list(case.folders))
    for path in paths:
        contents.add_user_path(Path(path), _name_in_run(Path(path), case, arguments))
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


def _name_in_run(path: Path, case: Case, arguments: Sequence[str]) -> str:
    """Return the relative path at which the script will look for a file given with `--file`.

    A path that also appears in the script's arguments is taken relative to the current folder, and
    any other relative to the script's folder. Each folder is the fallback for the other, and a file
    outside both keeps only its name.
    """
    home = case.home
    in_arguments = any(Path(word.rpartition("=")[2]) == path for word in arguments)
    absolute = path.parent.resolve() / path.name if path.name not in ("", "..") else path.resolve()
    for root in (Path.cwd(), home) if in_arguments else (home, Path.cwd()):
        if absolute.is_relative_to(root.resolve()):
            return absolute.relative_to(root.resolve()).as_posix()
    return absolute.name
