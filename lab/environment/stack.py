"""Turn a lock into layers: the toolchain, the Python packages, and TVM's wheel."""

import tomllib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from threading import Event

from packaging.version import Version

from lab import progress, state
from lab.case.lock import Artifact, Lock
from lab.environment import cuda
from lab.runtime.protocol import Base, Files, Layer
from lab.settings import Settings
from lab.text import format_size

# Increase this when a change to toolchain.sh, install.sh or crash.s in images/ would change the
# layer's content. Every user then installs every environment again.
TOOLCHAIN_EPOCH = 4
# HOME_FILES is the variable that lists the empty files which a TVM needs in the home folder.
# MAKE_HOME_FILES is the shell code that creates them.
HOME_FILES = "LAB_HOME_FILES"
MAKE_HOME_FILES = f"""\
for file in ${HOME_FILES}; do mkdir -p "$HOME/${{file%/*}}"; : >"$HOME/$file"; done
"""
_UV = """\
"${{uv:-$LAB_INPUT/uv}}" pip install --quiet --no-config --no-cache --offline \\
    --no-index --no-deps --python "$LAB_TOOLCHAIN/bin/python" \\
    --target "{0}/python" "$LAB_INPUT"/wheels/*.whl
compile_bytecode "{0}/python"
"""
_PIP = """\
python -m pip install --quiet --isolated --no-index --no-deps --target "{0}/python" \\
    "$LAB_INPUT"/wheels/*.whl
"""
_UV_OLDEST = Version("3.7")
# The wheel's LLVM version is in the name that LLVM writes into bitcode.
RECORD_LLVM_VERSION = """\
grep -raohE --include='libtvm*.so' 'LLVM[0-9]+\\.[0-9]+\\.[0-9]' "$LAB_TVM/python/tvm" |
    sed -n '1s/LLVM\\([0-9]*\\).*/\\1/p' >"$LAB_TVM/llvm-version"
"""


def toolchain_layer(settings: Settings, base: Base, lock: Lock) -> Layer:
    images = state.bundled("images")

    def inputs() -> Files:
        conda = conda_inputs(settings, lock.toolchain, "the toolchain")
        return {**conda, "crash.s": images / "crash.s"}

    names = {"python": "Python", "gxx_impl_linux-64": "g++", "llvmdev": "LLVM"}
    names |= {"cuda-version": "CUDA", "pytorch": "torch"}
    contents = [f"{label} {v}" for name, label in names.items() if (v := lock.version_of(name))]
    return Layer(
        "toolchain",
        base,
        with_functions((images / "toolchain.sh").read_text()),
        hashes(lock.toolchain),
        inputs,
        title=", ".join(contents),
        env=cuda.toolchain_variables(lock),
        epoch=TOOLCHAIN_EPOCH,
    )


def with_functions(script: str) -> str:
    """Return `script` after the shell functions of images/install.sh, without their comments."""
    lines = (state.bundled("images") / "install.sh").read_text().splitlines(keepends=True)
    return "".join(line for line in lines if not line.startswith("#")) + script


def conda_inputs(settings: Settings, files: Sequence[Artifact], title: str) -> Files:
    """Download these conda packages, and return the input files that `install_conda` reads."""
    paths = fetch_artifacts(settings, files, title)
    return {
        **{f"conda/{name}": path for name, path in paths.items()},
        "order": "".join(f"{name}\n" for name in paths).encode(),
        "micromamba": installer(settings, "micromamba"),
    }


def packages_layer(settings: Settings, toolchain: Layer, lock: Lock) -> Layer:
    def inputs() -> Files:
        if lock.request.cpu_torch and cuda.torch_major(lock):
            size = format_size(sum(file.size for file in lock.packages))
            progress.notice(
                f"conda-forge has no CPU build of torch {lock.version_of('torch')} for these pins, "
                f"so this CPU case gets PyPI's, with CUDA: up to {size} to download. "
                "`--with torch` takes the nearest CPU build."
            )
        return _wheels(settings, lock.packages, "packages")

    return Layer(
        "packages",
        toolchain,
        install_script(lock, "$LAB_PACKAGES") if lock.packages else ":",
        hashes(lock.packages),
        inputs,
        title=f"{len(lock.packages)} Python packages",
        env=cuda.package_variables(lock),
    )


def wheel_layer(settings: Settings, packages: Layer, lock: Lock) -> Layer:
    title = f"TVM {lock.request.tvm_wheel}"
    script = install_script(lock, "$LAB_TVM") + RECORD_LLVM_VERSION
    inputs = partial(_wheels, settings, lock.tvm, title)
    return Layer("tvm", packages, script, hashes(lock.tvm), inputs, title)


def install_script(lock: Lock, folder: str) -> str:
    """Return shell code that installs the layer's input wheels into `folder`/python."""
    script = _UV if Version(lock.request.python) >= _UV_OLDEST else _PIP
    return with_functions(script.format(folder))


def hashes(files: Sequence[Artifact]) -> str:
    return state.digest(sorted(file.sha256 for file in files))


def _wheels(settings: Settings, files: Sequence[Artifact], title: str) -> Files:
    return {**wheel_inputs(settings, files, title), "uv": installer(settings, "uv")}


def wheel_inputs(settings: Settings, files: Sequence[Artifact], title: str) -> Files:
    """Download these wheels, and return them as the input files that `install_script` reads."""
    paths = fetch_artifacts(settings, files, title)
    return {f"wheels/{name}": path for name, path in paths.items()}


def fetch_artifacts(
    settings: Settings, files: Sequence[Artifact], title: str, stop: Event | None = None
) -> dict[str, Path]:
    """Download the locked files that are not cached, and return each one's path by its name."""
    from lab.net.download import Download, fetch
    from lab.net.index import wheel_url
    from lab.net.sources import sources

    def address(file: Artifact) -> str:
        if file.subdir:
            return f"{sources().channel}/{file.subdir}/{file.filename}"
        return wheel_url(settings, file.name, file.filename)

    downloads = [Download(f.filename, f.sha256, f.size, partial(address, f)) for f in files]
    paths = fetch(settings, downloads, title, stop)
    return {file.filename: path for file, path in zip(files, paths, strict=True)}


def installer_package(name: str) -> Artifact:
    listed = tomllib.loads((state.bundled("images") / "installers.toml").read_text())
    return Artifact(**listed[name])


def installer(settings: Settings, name: str) -> Path:
    """Download uv or micromamba, extract the executable from its package, and return its path."""
    import tarfile
    import zipfile

    from lab.runtime import owner

    (package,) = fetch_artifacts(settings, [installer_package(name)], name).values()
    program = owner.claim(settings.home) / name
    with state.locked(settings.home, f"installer-{name}"):
        if program.exists():
            return program
        if name == "uv":
            with zipfile.ZipFile(package) as wheel:
                member = next(n for n in wheel.namelist() if n.endswith("/scripts/uv"))
                state.write_atomic(program, wheel.open(member))
        else:
            with tarfile.open(package, "r|bz2") as archive:
                entry = next(entry for entry in archive if entry.name == f"bin/{name}")
                state.write_atomic(program, archive.extractfile(entry) or b"")
        program.chmod(0o755)
    return program
