"""What a run needs and nobody else may see: the values of `--env`, and passwords in addresses."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

from lab.case.model import Case
from lab.text import redact

# Settings of TVM, of the toolchain and of the libraries beside them are part of the case.
_SETTINGS = re.compile(
    r"(TVM|TOPHUB|VTA|DMLC|LLVM|CUDA|CUDNN|CUBLAS|NVCC|NVRTC|CMAKE|OMP|GOMP|KMP|MKL|OPENBLAS|MALLOC"
    r"|GLIBC|LD|LC|NPY|ORT|ONNX|TORCH|PYTORCH|PYTEST)_\w+|PYTHON\w+"
    r"|PATH|LANG|TZ|CC|CXX|(C|CXX|CPP|LD)FLAGS"
)
_CREDENTIAL = re.compile(r"(?i)token|secret|passw|credential|auth|key")
_NAMING = ("", "lab", "bisect", "--good", "--bad")  # These come before a word that is no value.
# A shorter value, such as 1 or off, cannot be told from the rest of what a script prints.
_SHORTEST_HIDDEN = 4
_SHORTEST_INSIDE_WORDS = 8


def is_private(name: str, value: str) -> bool:
    """Whether a variable that was given on the command line must be kept from others."""
    is_setting = _SETTINGS.fullmatch(name) and not _CREDENTIAL.search(name)
    return not is_setting or redact(value) != value


@dataclass(frozen=True)
class Secrets:
    """Takes private values out of text. Each becomes `${NAME}`, its variable."""

    variables: Mapping[str, str] = field(default_factory=dict, repr=False)

    def hide(self, text: str) -> str:
        if self._names:
            text = self._pattern.sub(lambda found: f"${{{self._names[found[0]]}}}", text)
        return redact(text)

    def hide_in_pattern(self, pattern: str) -> str:
        """A regular expression that matches any text where `pattern` has a private value."""
        for value in sorted(self._names, key=len, reverse=True):
            escaped = r"\\?".join(map(re.escape, value))  # A backslash may precede a character.
            pattern = re.sub(rf"(?<!\\){_whole(value, escaped)}", ".+", pattern)
        return re.sub(r"(?<=://)[^/\s()\[\]]+@", ".+@", pattern)

    def hide_each(self, words: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(self.hide, words))

    @cached_property
    def _names(self) -> dict[str, str]:
        """The variable of each form in which a value may be printed."""
        names = {}
        for name, value in self.variables.items():
            passwords = re.findall(r"://(?:[^/\s:]*:)?([^/\s]+)@", value)
            for form in (value, repr(value)[1:-1], *value.splitlines(), *passwords):
                if len(form.strip()) >= _SHORTEST_HIDDEN:
                    names[form.strip()] = name
        return names

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        forms = sorted(self._names, key=len, reverse=True)
        return re.compile("|".join(_whole(form, re.escape(form)) for form in forms))


def _whole(value: str, escaped: str) -> str:
    """A short value counts only as a word of its own."""
    return escaped if len(value) >= _SHORTEST_INSIDE_WORDS else rf"(?<![^\W_]){escaped}(?![^\W_])"


def public_words(words: Sequence[str]) -> list[str]:
    """A command line without its private values. `--env NAME` takes one from the reader's shell."""
    given = [word.partition("=") for flag, word in pairwise(words) if flag == "--env"]
    private = {name: value for name, equals, value in given if equals and is_private(name, value)}
    names = {f"{name}={value}": name for name, _, value in given if name in private}
    secrets = Secrets(private)
    return [
        word if word.startswith("--") or flag in _NAMING else names.get(word) or secrets.hide(word)
        for flag, word in pairwise(["", *words])
    ]


def secrets_of(case: Case) -> Secrets:
    return Secrets({name: case.spec.env[name] for name in case.private_env})


def shareable(case: Case) -> Case:
    """`case` as others may get it. It names its private variables under `needs_env`."""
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
