"""List and measure what lab stores on disk and in the Docker engine."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import docker.errors

from lab import state
from lab.runtime.engine import MADE_BY_LAB, Engine
from lab.runtime.layers import usage_record
from lab.runtime.mounted import HOLDS, POINTS_TO, lab_volumes
from lab.settings import Settings

_CACHES = {
    "downloads": "downloads",
    "index": "package lists",
    "builds": "TVM builds",
    "local/layers": "local layers",
    "local/volumes": "build trees and ccache",
}
# These cannot be recreated, or only from a source that may be gone, so no budget removes them.
_RECORDS = {"results": "results", "logs": "logs", "bisects": "bisects", "git": "git mirrors"}
# The records that `--older-than` may remove: a glob for their paths, and a regex for their names.
_EXPIRABLE = {
    "logs": ("*/*.log", r"\d{8}-\d{6}-[0-9a-f]{6}"),
    "results": ("*/*/*.json", r"\d+_[0-9a-f]+_[a-z]+_[\w-]+"),
}


@dataclass(frozen=True)
class CacheEntry:
    """A file, folder, image or volume that `lab prune` can remove, with its size and last use."""

    kind: str
    name: str
    size: int
    used: float
    remove: Callable[[], bool]  # returns False if the entry is still in use
    depth: int = 0  # an image's height in its stack; images on top must be removed first


def bytes_by_kind(entries: Iterable[CacheEntry]) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for entry in entries:
        sizes[entry.kind] += entry.size
    return sizes


def size_of(path: Path) -> int:
    """Return the size in bytes of a file or folder, counting hard-linked files once."""
    total, seen = 0, set()
    paths = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    for file in paths if path.is_dir() else [path]:
        with suppress(OSError):
            stat = file.lstat()
            if stat.st_ino not in seen:
                seen.add(stat.st_ino)
                total += stat.st_size
    return total


def record_sizes(home: Path) -> dict[str, int]:
    """Return the bytes used by each kind of data that no budget removes, such as logs."""
    return {kind: size_of(home / name) for name, kind in _RECORDS.items()}


def written_before(home: Path, moment: float) -> Iterator[CacheEntry]:
    """Yield the logs and results that were last modified before the timestamp `moment`."""
    for kind, (place, name) in _EXPIRABLE.items():
        for path in (home / kind).glob(place):
            with suppress(FileNotFoundError):
                if re.fullmatch(name, path.stem) and (stat := path.lstat()).st_mtime < moment:
                    remove, shown = partial(_remove_path, path), str(path.relative_to(home))
                    yield CacheEntry(kind, shown, stat.st_size, stat.st_mtime, remove)


def on_disk(home: Path) -> Iterator[CacheEntry]:
    """Yield the cache entries that are files or folders under `home`."""
    for folder, kind in _CACHES.items():
        for path in (home / folder).glob("*"):
            # Match only lab's names: LAB_HOME may contain the user's files, even in `downloads`.
            if re.fullmatch(r"uv|conda|([\w-]+-)?[0-9a-f]{20,64}(\.part)?", path.name):
                used = _last_use(home, path.name, path.lstat().st_mtime)
                yield CacheEntry(kind, path.name, size_of(path), used, partial(_remove_path, path))


def in_engine(engine: Engine, settings: Settings) -> Iterator[CacheEntry]:
    """Yield lab's removable images and its unused volumes in the Docker engine."""
    ours = lab_volumes(engine, settings)
    with engine.calls() as api:
        measured = api.df().get("Volumes") or [] if ours else []
        images = api.images(all=True)
    yield from _images(engine, settings, {image["Id"]: image for image in images})
    usage = {volume["Name"]: volume["UsageData"] for volume in measured}
    pointers = {x[POINTS_TO]: name for name, x in ours.items() if x.get(POINTS_TO) in ours}
    for name in sorted(ours.keys() - pointers.values()):
        if usage.get(name, {}).get("RefCount", 0) <= 0:
            size = max(usage.get(name, {}).get("Size", 0), 0)
            # A layer that was cut short has no pointer, and so no record of use.
            key = pointers.get(name, name).removeprefix(f"{settings.image_prefix}-")
            kind = "layers in volumes" if HOLDS in ours[name] else _CACHES["local/volumes"]
            remove = partial(_remove_volumes, engine, name, pointers.get(name))
            yield CacheEntry(kind, name, size, _last_use(settings.home, key, 0), remove)


def _remove_volumes(engine: Engine, *names: str | None) -> bool:
    return all(_remove_from_engine(engine, "remove_volume", name) for name in names if name)


def _images(engine: Engine, settings: Settings, images: dict[str, Any]) -> Iterator[CacheEntry]:
    """Yield lab's layer images, except those under an image that someone else named or built."""
    prefix = settings.image_prefix
    own_name = re.compile(
        r"(?:docker\.io/|localhost/)?"  # as Podman lists them
        rf"{re.escape(prefix)}/(?:(\w+):([0-9a-f]{{20}})|base:.*|unpacked:.*)"
    )

    def names(image: Any) -> list[str]:
        return [tag for tag in image["RepoTags"] or [] if tag != "<none>:<none>"]

    def parent(image: Any) -> Any:
        # Podman omits the `sha256:` prefix.
        return images.get(f"sha256:{image['ParentId'].removeprefix('sha256:')}")

    def stack(image: Any) -> list[str]:
        return [image["Id"], *(stack(parent(image)) if parent(image) else [])]

    used, needed = dict.fromkeys(images, 0.0), set()
    for image in images.values():
        matches = [own_name.fullmatch(tag) for tag in names(image)]
        if not all(matches):
            needed.update(stack(image))
        keys = [f"{match[1]}-{match[2]}" for match in matches if match]
        last = max((_last_use(settings.home, key, image["Created"]) for key in keys), default=0)
        for under in stack(image):
            used[under] = max(used[under], last)
    for key, image in images.items():
        if key in needed or (image["Labels"] or {}).get(MADE_BY_LAB) != prefix:
            continue
        size = image["Size"] - (parent(image) or {"Size": 0})["Size"]
        for name in names(image):
            remove = partial(_remove_from_engine, engine, "remove_image", name)
            yield CacheEntry("images", name, size, used[key], remove, len(stack(image)))


def _last_use(home: Path, key: str, otherwise: float) -> float:
    """Return when the layer or volume `key` was last used, or `otherwise` if that is unknown."""
    try:
        return usage_record(home, key).stat().st_mtime
    except OSError:
        return otherwise


def _remove_path(path: Path) -> bool:
    if path.is_file() or path.is_symlink():
        path.unlink(missing_ok=True)
    else:
        # Rename it first, so that an interrupted removal leaves nothing that looks complete.
        doomed = path.with_name(f"removing-{state.digest(path.name)}")
        state.remove_tree(doomed)
        with suppress(FileNotFoundError):
            path.rename(doomed)
        state.remove_tree(doomed)
    return True


def _remove_from_engine(engine: Engine, request: str, name: str) -> bool:
    """Remove an image or volume with the API method `request`. Return False if it is in use."""
    with engine.calls() as api:
        try:
            getattr(api, request)(name)
        except docker.errors.APIError as error:
            if error.status_code not in (404, 409):
                raise
            return bool(error.status_code == 404)
    return True
