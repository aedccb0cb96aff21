"""Hides secrets that a run needs but nobody else may see: `--env` values and URL passwords."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

from lab.case.model import Case
from lab.text import redact

# These variables configure TVM, the toolchain and related libraries. They are part of the case, and
# are not secret.
_SETTINGS = re.compile(
    r"(TVM|TOPHUB|VTA|DMLC|LLVM|CUDA|CUDNN|CUBLAS|NVCC|NVRTC|CMAKE|OMP|GOMP|KMP|MKL|OPENBLAS|MALLOC"
    r"|GLIBC|LD|LC|NPY|ORT|ONNX|TORCH|PYTORCH|PYTEST)_\w+|PYTHON\w+"
    r"|PATH|LANG|TZ|CC|CXX|(C|CXX|CPP|LD)FLAGS"
)
_CREDENTIAL = re.compile(r"(?i)token|secret|passw|credential|auth|key")
# The command-line word after one of these is a command, a target or a ref, and is never hidden.
_BEFORE_PUBLIC_WORD = ("", "lab", "bisect", "--good", "--bad")
# A shorter value, such as 1 or off, cannot be distinguished from the rest of a script's output.
_SHORTEST_HIDDEN = 4
_SHORTEST_INSIDE_WORDS = 8


def is_private(name: str, value: str) -> bool:
    """Return whether an environment variable given on the command line must be kept secret."""
    is_setting = _SETTINGS.fullmatch(name) and not _CREDENTIAL.search(name)
    return not is_setting or redact(value) != value


@dataclass(frozen=True)
class Secrets:
    """Private environment variables, with methods that remove their values from text."""

    variables: Mapping[str, str] = field(default_factory=dict, repr=False)

    def hide(self, text: str) -> str:
        """Replace each private value in `text` with `${NAME}`, and redact passwords in URLs."""
        if self._name_by_form:
            text = self._pattern.sub(lambda found: f"${{{self._name_by_form[found[0]]}}}", text)
        return redact(text)

    def hide_in_pattern(self, pattern: str) -> str:
        """Replace each private value and URL password in a regular expression with `.+`."""
        for value in sorted(self._name_by_form, key=len, reverse=True):
            escaped = r"\\?".join(map(re.escape, value))  # A backslash may precede a character.
            pattern = re.sub(rf"(?<!\\){_with_word_boundaries(value, escaped)}", ".+", pattern)
        return re.sub(r"(?<=://)[^/\s()\[\]]+@", ".+@", pattern)

    def hide_each(self, words: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(self.hide, words))

    @cached_property
    def _name_by_form(self) -> dict[str, str]:
        """Map each form in which a private value may be printed to the name of its variable."""
        names = {}
        for name, value in self.variables.items():
            passwords = re.findall(r"://(?:[^/\s:]*:)?([^/\s]+)@", value)
            for form in (value, repr(value)[1:-1], *value.splitlines(), *passwords):
                if len(form.strip()) >= _SHORTEST_HIDDEN:
                    names[form.strip()] = name
        return names

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        forms = sorted(self._name_by_form, key=len, reverse=True)
        return re.compile("|".join(_with_word_boundaries(form, re.escape(form)) for form in forms))


def _with_word_boundaries(value: str, escaped: str) -> str:
    """Return the pattern `escaped`, limited to whole words if `value` is short."""
    return escaped if len(value) >= _SHORTEST_INSIDE_WORDS else rf"(?<![^\W_]){escaped}(?![^\W_])"


def redact_command_line(words: Sequence[str]) -> list[str]:
    """Return a lab command line with its private values removed.

    A private `--env NAME=VALUE` becomes `--env NAME`, which takes the value from the shell of
    whoever runs the command.
    """
    given = [word.partition("=") for flag, word in pairwise(words) if flag == "--env"]
    private = {name: value for name, equals, value in given if equals and is_private(name, value)}
    names = {f"{name}={value}": name for name, _, value in given if name in private}
    secrets = Secrets(private)
    return [
        word
        if word.startswith("--") or flag in _BEFORE_PUBLIC_WORD
        else names.get(word) or secrets.hide(word)
        for flag, word in pairwise(["", *words])
    ]


def secrets_of(case: Case) -> Secrets:
    return Secrets({name: case.spec.env[name] for name in case.private_env})


def shareable(case: Case) -> Case:
    """Return a copy of `case` without private values, which is safe to give to others.

    The names of the private variables are listed under `needs_env`.
    """
    secrets, spec = secrets_of(case), case.spec

    def public(env: Mapping[str, str]) -> dict[str, str]:
        return {name: value for name, value in env.items() if name not in case.private_env}

    variants = {
        name: variant.replace(
            env=public(variant.env),
            arguments=variant.arguments and secrets.hide_each(variant.arguments),
        )
        for name, variant in spec.variants.items()
    }
    spec = spec.replace(
        env=public(spec.env),
        needs_env=tuple(sorted({*spec.needs_env, *case.private_env})),
        arguments=secrets.hide_each(spec.arguments),
        variants=variants,
    )
    return replace(case, spec=spec, private_env=())
