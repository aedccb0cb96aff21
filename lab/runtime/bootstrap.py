"""Build a minimal Debian image from its packages, for machines that cannot reach a registry.

This does what debootstrap does, but needs no root, no Linux host and no tool besides the engine:
unpack the packages into an image, and let that image's own dpkg install them properly.
"""

import json
import re
import tarfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import docker.errors

from lab import progress, state
from lab.errors import MachineError
from lab.net import debian
from lab.runtime import container, layers, owner
from lab.runtime.engine import MADE_BY_LAB, Engine, failure_in, raise_if_disk_full
from lab.runtime.session import run_installer
from lab.settings import Settings

_MERGED = ("bin", "sbin", "lib", "lib64")  # links into /usr


def bootstrap(engine: Engine, settings: Settings, tag: str) -> None:
    """Download Debian 12's packages, and install them into a new image called `tag`."""
    debs = debian.fetch_packages(settings)
    with progress.step("Bootstrapping Debian 12"), owner.scratch(settings.home) as folder:
        _unpack(debs.values(), folder / "layer.tar")
        unpacked = _load(engine, settings, folder)
        script = (state.bundled("images") / "bootstrap.sh").read_text()
        env = {"PATH": layers.SYSTEM_PATH}
        try:
            # If a user is set, Podman writes an /etc/group, which Debian then does not replace.
            with container.create(engine, settings, unpacked, script, env, user="") as installer:
                installer.put({f"{name}.deb": path for name, path in debs.items()})
                run_installer(installer, "Debian 12")
                installer.commit(tag, Cmd=["bash"])
        finally:
            with engine.calls() as api, suppress(docker.errors.APIError):
                api.remove_image(unpacked)


def _unpack(debs: Iterable[Path], to: Path) -> None:
    """Merge the files of the .deb packages into the tar file `to`, without their documentation."""
    seen = set()
    with tarfile.open(to, "w") as root:
        for name in _MERGED:
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, f"usr/{name}"
            root.addfile(link)
        for deb in debs:
            with debian.open_deb(deb) as data:
                for member in data:
                    if re.match(r"\./usr/share/(doc|info|locale|man)/|\.$", member.name):
                        continue
                    # python-debian gives `member.name` a type that cannot go in a set.
                    member.name = path = _merged_usr_path(str(member.name))
                    if path in seen:  # The engine rejects duplicates, even of a folder.
                        continue
                    seen.add(path)
                    if member.islnk():
                        member.linkname = _merged_usr_path(member.linkname)
                    root.addfile(member, data.extractfile(member) if member.isfile() else None)


def _merged_usr_path(name: str) -> str:
    """Return a file's path in Debian's merged-/usr layout, where `bin/sh` is `usr/bin/sh`."""
    name = name.removeprefix("./")
    return f"usr/{name}" if name.split("/")[0] in _MERGED else name


def _load(engine: Engine, settings: Settings, folder: Path) -> str:
    """Load `layer.tar` from `folder` into the engine as an amd64 image, and return its name.

    This uses `docker load`, since `docker import` would give the image the engine's own
    architecture.
    """
    name = f"{settings.image_prefix}/unpacked:{owner.TOKEN}"
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Labels": {MADE_BY_LAB: settings.image_prefix}},
        "rootfs": {
            "type": "layers",
            "diff_ids": [f"sha256:{state.file_sha256(folder / 'layer.tar')}"],
        },
        "history": [{"created_by": "lab: unpack Debian's packages"}],
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with tarfile.open(folder / "image.tar", "w") as image:
        for member in ("layer.tar", "config.json", "manifest.json"):
            image.add(folder / member, member)
    with engine.calls() as api, (folder / "image.tar").open("rb") as file:
        for event in api.load_image(file):
            if failure := failure_in(event):
                raise_if_disk_full(failure)
                raise MachineError(f"Docker could not load Debian: {failure}", "Try `lab doctor`.")
    return name
