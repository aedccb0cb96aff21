"""Pull the base image and pin it by digest, or fall back to a substitute and record why."""

import re
import time
from dataclasses import replace
from typing import Any

from docker.utils import parse_repository_tag

from lab import progress, state
from lab.case.model import Deviation
from lab.errors import InputError, MachineError
from lab.runtime import container, registry
from lab.runtime.bases import libc_problem, record_path
from lab.runtime.engine import Engine
from lab.runtime.protocol import Base
from lab.runtime.session import run_for_output
from lab.settings import Settings

_NO_SUCH_IMAGE = re.compile(r"manifest unknown|not found|does not exist|invalid reference", re.I)
_RATE_LIMIT = re.compile(r"too ?many ?requests|rate limit", re.I)
_REFUSED = re.compile(r"unauthorized|denied: |no basic auth|status(?: code)?:? 5\d\d", re.I)
# Retrying an unreachable registry on every run would cost a timeout each time.
_RETRY_SECONDS = 24 * 3600
_UNREACHABLE = "No registry answered."


def resolve_base_image(engine: Engine, settings: Settings, name: str) -> Base:
    """Return the base image called `name`, or a substitute with a deviation that says why.

    The name keeps the digest that it had when lab first saw it, so a moved tag changes nothing.
    """
    image = _BaseImage(engine, settings, name)
    found = image.cached() or image.pull()
    if isinstance(found, str):
        return _with_deviation(
            _debian(engine, settings), name, "Debian 12 from its package mirror", found
        )
    if (reason := libc_problem(image.libc(found))) is None:
        return found
    if name == Settings.base:
        raise InputError(f"The image {name} is not Debian's. {reason}", "Remove that tag.")
    other = Settings.base if name == settings.base else settings.base
    base = resolve_base_image(engine, settings, other)
    return _with_deviation(
        base, name, base.deviations[0].used if base.deviations else other, reason
    )


def _with_deviation(base: Base, wanted: str, used: str | None, reason: str) -> Base:
    return replace(base, deviations=(Deviation.of("base", wanted, used, reason),))


class _BaseImage:
    """A base image's name, and the stored record of its digest, libc and failed pulls."""

    def __init__(self, engine: Engine, settings: Settings, name: str) -> None:
        self._engine, self._settings, self._name = engine, settings, name
        self._path = record_path(settings.home, name)

    @property
    def _record(self) -> dict[str, Any]:
        return state.read_json(self._path) or {}

    def _update_record(self, **facts: object) -> None:
        state.write_json(self._path, {**self._record, "name": self._name, **facts})

    def cached(self, just_pulled: bool = False) -> Base | None:
        """Return the image if the engine already has it for amd64, and otherwise None."""
        record = self._record
        pinned = record.get("pinned")
        if (image := self._engine.image(pinned or self._name)) is None:
            return None
        if just_pulled:
            self._update_record(pulled=image["Id"])
        pulled = just_pulled or record.get("pulled") == image["Id"]
        if not self._engine.has_amd64(image, otherwise=pulled):
            return None
        if not pinned and record.get("local") != image["Id"]:
            pinned = self._pin(image, pulled)
        return Base(image["Id"], pinned)

    def _pin(self, image: dict[str, Any], pulled: bool) -> str | None:
        """Record and return the image's registry digest, or return None if none can be trusted."""
        digest = _digest_of(image, self._name)
        # The containerd store gives every image its ID as a digest, even one that was built here.
        if digest and digest.endswith(image["Id"]) and not pulled and "@" not in self._name:
            if self._settings.offline:
                return None
            if registry.why_unavailable(self._engine, digest):
                self._update_record(local=image["Id"])
                return None
        if digest:
            self._update_record(pinned=digest)
        return digest

    def pull(self) -> Base | str:
        """Pull the image and return it, or return a sentence that says why it is unavailable."""
        if self._settings.offline or self._recently_unreachable():
            return _UNREACHABLE
        with state.locked(self._settings.home, self._path.stem, f"the base image {self._name}"):
            return self.cached() or (_UNREACHABLE if self._recently_unreachable() else self._pull())

    def _recently_unreachable(self) -> bool:
        """Return whether a pull got no answer from the registry within the last day."""
        return bool(time.time() - self._record.get("failed", 0) <= _RETRY_SECONDS)

    def _pull(self) -> Base | str:
        name, wanted = self._name, self._record.get("pinned") or self._name
        if (failure := registry.pull(self._engine, wanted)) is None:
            return self.cached(just_pulled=True) or "The registry has it, but not for linux/amd64."
        progress.notice(f"Could not pull {wanted}: {failure}")
        # A rate limit or a refusal is temporary, or a login fixes it. Neither is recorded as a
        # failure, so the next command tries again.
        if _RATE_LIMIT.search(failure):
            return "The registry's rate limit is reached; `docker login` raises it."
        if _NO_SUCH_IMAGE.search(failure):
            if wanted != name:
                progress.notice(f"Lab falls back from the recorded digest to the tag {name}.")
                self._update_record(pinned=None)
                return self.cached() or self._pull()
            raise InputError(
                f"The registry has no base image {name}: {failure}",
                "Correct `base` in the case's pins or in the settings, or log in with "
                "`docker login`.",
            )
        if _REFUSED.search(failure):
            return "The registry refused the pull; it may want `docker login`."
        self._update_record(failed=time.time())
        return _UNREACHABLE

    def libc(self, base: Base) -> str:
        """Return the image's GNU_LIBC_VERSION, which is read in a container once and cached."""
        if (output := self._record.get("libc", {}).get(base.image)) is None:
            script = "getconf GNU_LIBC_VERSION || :"
            with container.create(self._engine, self._settings, base.image, script, {}) as created:
                code, output = run_for_output(created)
            if code:
                raise MachineError(
                    f"A shell in {self._name} ended with exit code {code}: {output}",
                    "Run it again, or try `lab doctor`.",
                )
            self._update_record(libc={base.image: output})
        return str(output)


def _digest_of(image: dict[str, Any], name: str) -> str | None:
    if "@" in name:
        return name
    repository = parse_repository_tag(name)[0].removeprefix("docker.io/").removeprefix("library/")
    digests: list[str] = image.get("RepoDigests") or []
    return next((d for d in digests if d.partition("@")[0].endswith(repository)), None)


def _debian(engine: Engine, settings: Settings) -> Base:
    """Return lab's own Debian 12 image, bootstrapping it from packages on first use."""
    tag = f"{settings.image_prefix}/base:debian-12"
    if (image := engine.image(tag)) is None:
        from lab.runtime.bootstrap import bootstrap

        with state.locked(settings.home, "bootstrap", "the base image"):
            if engine.image(tag) is None:
                bootstrap(engine, settings, tag)
        with engine.calls() as api:
            image = api.inspect_image(tag)
    return Base(image["Id"], made_from="Debian 12's packages")
