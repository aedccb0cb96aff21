"""The base image: pulled and pinned by digest, or else a stand-in with the reason."""

import re
import time
from dataclasses import replace
from typing import Any

from docker.utils import parse_repository_tag

from lab import progress, state
from lab.case.model import Deviation
from lab.errors import InputError, MachineError
from lab.runtime import container, registry
from lab.runtime.bases import record_of, unfit_libc
from lab.runtime.engine import Engine
from lab.runtime.protocol import Base
from lab.runtime.session import run_for_output
from lab.settings import Settings

_NO_SUCH_IMAGE = re.compile(r"manifest unknown|not found|does not exist|invalid reference", re.I)
_RATE_LIMIT = re.compile(r"too ?many ?requests|rate limit", re.I)
_REFUSED = re.compile(r"unauthorized|denied: |no basic auth|status(?: code)?:? 5\d\d", re.I)
# Asking a silent registry on every run would cost a timeout each time.
_RETRY_SECONDS = 24 * 3600
_SILENT = "No registry answered."


def provide(engine: Engine, settings: Settings, name: str) -> Base:
    """The image that `name` meant when lab first saw it, so that a moved tag changes nothing."""
    image = _BaseImage(engine, settings, name)
    found = image.at_hand() or image.pull()
    if isinstance(found, str):
        return _deviating(
            _debian(engine, settings), name, "Debian 12 from its package mirror", found
        )
    if (reason := unfit_libc(image.libc(found))) is None:
        return found
    if name == Settings.base:
        raise InputError(f"The image {name} is not Debian's. {reason}", "Remove that tag.")
    other = Settings.base if name == settings.base else settings.base
    base = provide(engine, settings, other)
    return _deviating(base, name, base.deviations[0].used if base.deviations else other, reason)


def _deviating(base: Base, wanted: str, used: str | None, reason: str) -> Base:
    return replace(base, deviations=(Deviation.of("base", wanted, used, reason),))


class _BaseImage:
    """One name, and what lab has learnt of it."""

    def __init__(self, engine: Engine, settings: Settings, name: str) -> None:
        self._engine, self._settings, self._name = engine, settings, name
        self._path = record_of(settings.home, name)

    @property
    def _known(self) -> dict[str, Any]:
        return state.read_json(self._path) or {}

    def _learn(self, **facts: object) -> None:
        state.write_json(self._path, {**self._known, "name": self._name, **facts})

    def at_hand(self, just_pulled: bool = False) -> Base | None:
        known = self._known
        pinned = known.get("pinned")
        if (image := self._engine.image(pinned or self._name)) is None:
            return None
        if just_pulled:
            self._learn(pulled=image["Id"])
        pulled = just_pulled or known.get("pulled") == image["Id"]
        if not self._engine.holds_amd64(image, otherwise=pulled):
            return None
        if not pinned and known.get("local") != image["Id"]:
            pinned = self._pin(image, pulled)
        return Base(image["Id"], pinned)

    def _pin(self, image: dict[str, Any], pulled: bool) -> str | None:
        digest = _digest_of(image, self._name)
        # The containerd store gives every image its ID as a digest, even one that was built here.
        if digest and digest.endswith(image["Id"]) and not pulled and "@" not in self._name:
            if self._settings.offline:
                return None
            if registry.refusal(self._engine, digest):
                self._learn(local=image["Id"])
                return None
        if digest:
            self._learn(pinned=digest)
        return digest

    def pull(self) -> Base | str:
        """The image, or why there is none."""
        if self._settings.offline or self._was_silent():
            return _SILENT
        with state.locked(self._settings.home, self._path.stem, f"the base image {self._name}"):
            return self.at_hand() or (_SILENT if self._was_silent() else self._pull())

    def _was_silent(self) -> bool:
        return bool(time.time() - self._known.get("failed", 0) <= _RETRY_SECONDS)

    def _pull(self) -> Base | str:
        name, wanted = self._name, self._known.get("pinned") or self._name
        if (failure := registry.pull(self._engine, wanted)) is None:
            return self.at_hand(just_pulled=True) or "The registry has it, but not for linux/amd64."
        progress.notice(f"Could not pull {wanted}: {failure}")
        # These two pass, or a login mends them, so the next command asks again.
        if _RATE_LIMIT.search(failure):
            return "The registry's rate limit is reached; `docker login` raises it."
        if _NO_SUCH_IMAGE.search(failure):
            if wanted != name:
                progress.notice(f"Lab goes by the tag {name} again.")
                self._learn(pinned=None)
                return self.at_hand() or self._pull()
            raise InputError(
                f"The registry has no base image {name}: {failure}",
                "Correct `base` in the case's pins or in the settings, or log in with "
                "`docker login`.",
            )
        if _REFUSED.search(failure):
            return "The registry refused the pull; it may want `docker login`."
        self._learn(failed=time.time())
        return _SILENT

    def libc(self, base: Base) -> str:
        """What the image says of its C library, asked once."""
        if (said := self._known.get("libc", {}).get(base.image)) is None:
            script = "getconf GNU_LIBC_VERSION || :"
            with container.create(self._engine, self._settings, base.image, script, {}) as box:
                code, said = run_for_output(box)
            if code:
                raise MachineError(
                    f"A shell in {self._name} ended with exit code {code}: {said}",
                    "Run it again, or try `lab doctor`.",
                )
            self._learn(libc={base.image: said})
        return str(said)


def _digest_of(image: dict[str, Any], name: str) -> str | None:
    if "@" in name:
        return name
    repository = parse_repository_tag(name)[0].removeprefix("docker.io/").removeprefix("library/")
    digests: list[str] = image.get("RepoDigests") or []
    return next((d for d in digests if d.partition("@")[0].endswith(repository)), None)


def _debian(engine: Engine, settings: Settings) -> Base:
    tag = f"{settings.image_prefix}/base:debian-12"
    if (image := engine.image(tag)) is None:
        from lab.runtime.bootstrap import bootstrap

        with state.locked(settings.home, "bootstrap", "the base image"):
            if engine.image(tag) is None:
                bootstrap(engine, settings, tag)
        with engine.calls() as api:
            image = api.inspect_image(tag)
    return Base(image["Id"], made_from="Debian 12's packages")
