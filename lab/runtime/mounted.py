"""Layers that Docker keeps as volumes: filling one takes a second, and a commit takes several.

A volume's labels cannot change, so a layer is filled under a name of its own, and then published by
creating an empty volume whose label points to it. The engine does that atomically, so labs with
different homes can share an engine, and a layer that was cut short is never found.
"""

import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import docker.errors
from docker.types import Mount

from lab.errors import MachineError
from lab.runtime import container, layers
from lab.runtime.container import EXCHANGE
from lab.runtime.engine import MADE_BY_LAB, Engine
from lab.runtime.protocol import Files, Layer
from lab.runtime.session import run_installer
from lab.settings import Settings

# The labels of a layer's volume and of its pointer. The engine recreates a missing volume empty and
# without the first.
HOLDS, POINTS_TO = "org.tvm-lab.holds", "org.tvm-lab.points-to"


def lab_volumes(engine: Engine, settings: Settings) -> dict[str, Mapping[str, str]]:
    """Return the labels of each of lab's volumes, by its name."""
    with engine.calls() as api:
        found = api.volumes(filters={"label": f"{MADE_BY_LAB}={settings.image_prefix}"})
    return {volume["Name"]: volume.get("Labels") or {} for volume in found["Volumes"] or []}


def count_layers(engine: Engine, settings: Settings) -> tuple[int, int]:
    """Return how many of lab's layers in volumes are published, and how many are not."""
    volumes = lab_volumes(engine, settings)
    layers = {name for name, labels in volumes.items() if HOLDS in labels}
    published = layers & {labels.get(POINTS_TO) for labels in volumes.values()}
    return len(published), len(layers - published)


class MountedLayers:
    def __init__(self, engine: Engine, settings: Settings) -> None:
        self._engine, self._settings = engine, settings
        self._labels = {MADE_BY_LAB: settings.image_prefix}
        self._volumes: dict[str, str] = {}  # the volume of each layer that was found, by its key

    def missing(self, layer: Layer) -> list[Layer]:
        mounted = [under for under in layer.stack if under.mounted]
        existing = lab_volumes(self._engine, self._settings) if mounted else {}
        missing = []
        for under in mounted:
            name = existing.get(self._pointer(under), {}).get(POINTS_TO, "")
            if HOLDS in existing.get(name, {}):
                self._volumes[under.key] = name
            else:
                missing.append(under)
        return missing

    def mounts(self, layer: Layer, filling: Mapping[str, str] | None = None) -> list[Mount]:
        """Return the stack's mounts. `filling` has new volumes, by layer key, to mount writable."""
        mounted, filling = [under for under in layer.stack if under.mounted], filling or {}
        if any(under.key not in {*self._volumes, *filling} for under in mounted):
            self.missing(layer)
        return [
            Mount(
                one.folder,
                filling.get(one.key) or self._volumes.get(one.key) or f"{self._pointer(one)}_gone",
                read_only=one.key not in filling,
                labels=self._labels,
            )
            for one in mounted
        ]

    def guard(self, layers_used: Sequence[Layer]) -> str:
        """Return shell commands that stop a job if one of these layers has just been pruned."""
        return "".join(
            f'[ -e {one.folder}/.filled ] || {{ echo "A layer is gone." >&2; exit 125; }}\n'
            for one in layers_used
            if one.mounted
        )

    def ensure(self, layer: Layer, image: str) -> None:
        """Fill the stack's missing volumes, in containers that are started from `image`."""
        layers.ensure_mounted(self._settings.home, layer, self.missing, partial(self._fill, image))

    def _fill(self, image: str, batch: layers.Batch, inputs: Files) -> None:
        names = {x.key: f"{self._pointer(x)}_{uuid.uuid4().hex[:8]}" for x in batch.layers}
        top = batch.layers[-1]
        script = f"export LAB_INPUT={EXCHANGE}/input HOME={EXCHANGE}/tmp\n"
        script += self.guard([under for under in top.stack if under.key not in names])
        script += batch.script() + "".join(f": >{x.folder}/.filled\n" for x in batch.layers)
        try:
            for key, name in names.items():
                self._create(name, {HOLDS: key})
            env, mounts = layers.variables(top), self.mounts(top, names)
            with container.create(
                self._engine, self._settings, image, script, env, mounts=mounts
            ) as created:
                created.put(inputs, ["tmp"])
                run_installer(created, batch.title)
            for layer in batch.layers:
                if self._publish(layer, names[layer.key]):
                    del names[layer.key]
        finally:
            for name in names.values():
                self._remove(name)

    def _publish(self, layer: Layer, name: str) -> bool:
        """Point the layer's key at this volume. Return False if another lab was first."""
        if layer in self.missing(layer):
            self._remove(self._pointer(layer))  # It points to a volume that was pruned.
        winner = self._create(self._pointer(layer), {POINTS_TO: name})["Labels"][POINTS_TO]
        self._volumes[layer.key] = winner
        return bool(winner == name)

    def _create(self, name: str, labels: Mapping[str, str]) -> Any:
        """Create a volume unless it exists, and return its description."""
        with self._engine.calls() as api:
            with suppress(docker.errors.NotFound):
                return api.inspect_volume(name)
            return api.create_volume(name, labels={**self._labels, **labels})

    def _remove(self, name: str) -> None:
        # A volume that stays is found by nobody, and `lab prune` takes it first.
        with suppress(MachineError), self._engine.calls() as api:
            api.remove_volume(name)

    def _pointer(self, layer: Layer) -> str:
        return f"{self._settings.image_prefix}-{layer.key}"
