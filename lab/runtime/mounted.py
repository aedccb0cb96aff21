"""Layers that Docker keeps as volumes: filling one takes a second, and a commit takes several."""

import uuid
from contextlib import suppress
from pathlib import Path

import docker.errors
from docker.types import Mount

from lab import state
from lab.runtime import container, layers
from lab.runtime.container import EXCHANGE
from lab.runtime.engine import MADE_BY_LAB, Engine
from lab.runtime.protocol import Layer
from lab.runtime.session import run_installer
from lab.settings import Settings

# The engine recreates a missing volume, empty. This label identifies one that lab has filled.
_FILLING = "org.tvm-lab.filling"


def image_under(layer: Layer) -> Layer:
    """Return the highest layer of the stack that is an image and not a volume."""
    return next(under for under in reversed(layer.stack) if not under.mounted)


class MountedLayers:
    def __init__(self, engine: Engine, settings: Settings) -> None:
        self._engine, self._settings = engine, settings

    def missing(self, layer: Layer) -> list[Layer]:
        return [under for under in layer.stack if under.mounted and not self._is_filled(under)]

    def mounts(self, layer: Layer, writable: tuple[Layer, ...] = ()) -> list[Mount]:
        labels = {MADE_BY_LAB: self._settings.image_prefix}
        return [
            Mount(one.folder, self._name(one), read_only=one not in writable, labels=labels)
            for one in layer.stack
            if one.mounted
        ]

    def guard(self, layer: Layer) -> str:
        """Return shell commands that stop a job if one of its layers has just been pruned."""
        return "".join(
            f'[ -e {one.folder}/.filled ] || {{ echo "A layer is gone." >&2; exit 125; }}\n'
            for one in layer.stack
            if one.mounted
        )

    def ensure(self, layer: Layer, image: str) -> None:
        """Fill the stack's missing volumes, all in one container that is started from `image`."""
        if self.missing(layer):
            with state.locked(self._settings.home, "mounted", "installing TVM"):
                if missing := self.missing(layer):
                    self._fill(layer, tuple(missing), image)
        layers.record_use(self._settings.home, (self._key(u) for u in layer.stack if u.mounted))

    def _fill(self, top: Layer, missing: tuple[Layer, ...], image: str) -> None:
        token = uuid.uuid4().hex
        labels = {MADE_BY_LAB: self._settings.image_prefix, _FILLING: token}
        layers.record_use(self._settings.home, map(self._key, missing))
        script = f"set -e; export HOME={EXCHANGE}/tmp TMPDIR={EXCHANGE}/tmp\n"
        inputs: dict[str, Path | bytes] = {}
        for layer in missing:
            with self._engine.calls() as api:
                with suppress(docker.errors.NotFound):
                    api.remove_volume(self._name(layer))
                api.create_volume(self._name(layer), labels=labels)
            inputs |= {f"{layer.name}/{name}": file for name, file in layer.inputs().items()}
            script += f'export LAB_INPUT={EXCHANGE}/input/{layer.name}; cd "$HOME"\n'
            script += f"(\n{layer.script}\n)\n: >{layer.folder}/.filled\n"
        env, mounts = layers.variables(top), self.mounts(top, missing)
        with container.create(
            self._engine, self._settings, image, script, env, mounts=mounts
        ) as created:
            created.put(inputs, ["tmp"])
            run_installer(created, top.title)
        for layer in missing:
            state.write_atomic(self._mark(layer), token)

    def _is_filled(self, layer: Layer) -> bool:
        with self._engine.calls() as api, suppress(docker.errors.NotFound, FileNotFoundError):
            token = self._mark(layer).read_text()
            return token == (api.inspect_volume(self._name(layer))["Labels"] or {}).get(_FILLING)
        return False

    def _key(self, layer: Layer) -> str:
        # Every LAB_HOME that uses the engine sees its volumes, and each needs its own.
        return f"tree-{state.digest(str(self._settings.home), layer.key)}"

    def _name(self, layer: Layer) -> str:
        return f"{self._settings.image_prefix}-{self._key(layer)}"

    def _mark(self, layer: Layer) -> Path:
        return layers.usage_record(self._settings.home, self._key(layer))
