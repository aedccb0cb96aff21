"""Install a source build as two layers: the compiled libraries, and TVM's Python code.

Commits that differ only in Python share the large library layer. Together the layers look like a
checkout after `make`, which is where every TVM version looks for its libraries.
"""

import io
import tomllib
from dataclasses import replace
from functools import partial

from lab import state
from lab.build.builder import Build, Builder
from lab.build.compile import Tools
from lab.build.recipe import Recipe, scripts
from lab.case.lock import Artifact
from lab.environment.spec import Tree
from lab.environment.stack import conda_inputs, with_functions
from lab.history.submodules import source_parts
from lab.history.tar import write_archive
from lab.project import versions
from lab.project.layout import PYTHON_ROOTS, Role, role
from lab.project.repository import Repository
from lab.runtime.protocol import Files, Layer, Runtime
from lab.settings import Settings

# clang gets a separate conda prefix, since conda-forge's llvmdev requires a clang of the same
# version.
_CLANG = """\
install_conda "$LAB_CLANG/prefix"
rm -rf "$LAB_CLANG/prefix/include" "$LAB_CLANG"/prefix/lib/*.a
"""
_LIBRARY = """\
mkdir "$LAB_LIBRARY/tree" "$LAB_LIBRARY/python"
cd "$LAB_LIBRARY"
tar -xf "$LAB_INPUT/build.tar" --no-same-owner --touch -C tree
if [ -d tree/site ]; then mv -T tree/site python; fi
"""
# Older trees have the topi, nnvm and vta packages in addition to tvm.
_PYTHON = """\
cd "$LAB_TVM"
tar -xf "$LAB_INPUT/python.tar" --no-same-owner --touch
cp -rs "$LAB_LIBRARY/tree/." .
if [ -d "$LAB_INPUT/generated" ]; then cp -r "$LAB_INPUT/generated/." .; fi
for name in topi nnvm vta; do
    if [ -d $name/python/$name ]; then ln -s ../$name/python/$name python/$name; fi
done
compile_bytecode .
"""


def tree_layers(
    settings: Settings, runtime: Runtime, recipe: Recipe, tree: Tree, packages: Layer
) -> tuple[Layer, Build]:
    """Return the top layer of a source-built TVM, and the build that the layer uses.

    TVM is compiled if no cached build fits. Raise Unbuildable if it does not compile. Its layers
    are mounted if `packages` is.
    """
    builder = builder_for(settings, runtime, recipe, tree, packages.stack[0])
    build = builder.provide((tree.library or tree).commit)
    return _python_layer(_library_layer(packages, build), builder.repository, tree), build


def builder_for(
    settings: Settings, runtime: Runtime, recipe: Recipe, tree: Tree, toolchain: Layer
) -> Builder:
    """Return a `Builder` for this recipe and toolchain, after fetching the tree's commits."""
    listed = tomllib.loads((scripts() / "clang.toml").read_text())["package"]
    files = [Artifact(name="clang", version="19", subdir="linux-64", **f) for f in listed]
    inputs = partial(conda_inputs, settings, files, "clang")
    script = with_functions(_CLANG)
    clang = Layer("clang", toolchain, script, state.digest(listed), inputs, "clang and mold")
    repository = Repository(settings.home, tree.address, offline=settings.offline)
    for each in filter(None, (tree, tree.library)):
        _fetch(repository, each)
    return Builder(settings, repository, Tools(runtime, toolchain, clang), recipe)


def _fetch(repository: Repository, tree: Tree) -> None:
    """Fetch the tree's commit if it is missing, as when the plan was made on another machine."""
    if tree.patched and not repository.mirror.has(tree.commit):
        under, patch = tree.patched
        _fetch(repository, replace(tree, commit=under, patched=None))
        patch.diff.apply_to_commit(repository.mirror, under, f"TVM {under[:10]}")
    if repository.mirror.has(tree.commit) or repository.named(tree.commit):
        return
    if not tree.name or repository.resolve(tree.name).hash != tree.commit:
        raise repository.not_found(tree.commit)


def _library_layer(parent: Layer, build: Build) -> Layer:
    return Layer(
        "library",
        parent,
        _LIBRARY,
        identity=str(build.record.content),
        inputs=lambda: {"build.tar": build.entry.tar()},
        title=f"the libraries of TVM {build.record.commit[:10]}",
        mounted=parent.mounted,
        shared="any" if parent.mounted else None,
    )


def _python_layer(library: Layer, repository: Repository, tree: Tree) -> Layer:
    version = versions.generated_version(repository.mirror.git, tree.commit)

    def inputs() -> Files:
        archive = io.BytesIO()
        tvm_alone = source_parts(repository, tree.commit, needed=lambda path: False)
        write_archive(tvm_alone, archive, _is_packaged)
        text = f"__version__ = version = '{version}'\n".encode()
        generated = {f"generated/{versions.GENERATED}": text} if version else {}
        return {"python.tar": archive.getvalue(), **generated}

    # The toolchain's Python writes the bytecode.
    identity = state.digest(vars(tree.fingerprint), version, library.stack[0].key)
    title = f"the Python code of TVM {tree.commit[:10]}"
    script = with_functions(_PYTHON)
    return Layer("tvm", library, script, identity, inputs, title, mounted=library.mounted)


def _is_packaged(path: str) -> bool:
    """Return whether the file at `path` belongs in the layer of TVM's Python code.

    This includes the files in a package that lab classifies as native because their type is
    unknown, since the package may read them at run time.
    """
    in_package = path.startswith(tuple(f"{root}/" for root in PYTHON_ROOTS))
    return role(path) is Role.PYTHON or (in_package and role(path) is Role.NATIVE)
