import ast
import hashlib
import re
import shutil
from dataclasses import replace

from lab import state
from lab.build import recipe
from lab.build.recipe import Recipe
from lab.case.lock import Artifact, Lock
from lab.case.model import Pins

# The epoch, and the digest of the build's scripts when someone last judged that it still held.
CONSIDERED = (2, "62d9a1c53a4f9620e2b9")
RECIPE = Recipe("toolchain", "static", cuda=False, cython=False, options={}, profile="quick")


def meaning(images):
    """A digest of the scripts that make a build, without their comments and layout."""
    found = {}
    for path in [images / "toolchain.sh", *images.glob("build/*.*")]:
        if path.suffix == ".py":
            tree = ast.parse(path.read_text())
            for node in ast.walk(tree):
                documented = isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef)
                if documented and ast.get_docstring(node):
                    del node.body[0]
            found[path.name] = ast.unparse(tree).split()
        else:
            found[path.name] = re.sub(r"(?m)^\s*#.*", "", path.read_text()).split()
    return state.digest(found)


def test_the_epoch_was_considered_when_the_scripts_changed():
    assert (recipe.EPOCH, meaning(state.bundled("images"))) == CONSIDERED, (
        "If a build could now differ, raise EPOCH in lab/build/recipe.py. Then update CONSIDERED."
    )


def test_a_comment_keeps_every_build_and_a_new_epoch_keeps_none(tmp_path, monkeypatch):
    images = shutil.copytree(state.bundled("images"), tmp_path / "images")
    key, before = RECIPE.key("tree"), meaning(images)
    monkeypatch.setattr(state, "bundled", lambda name: images)
    for script in (images / "toolchain.sh", images / "build/main.py"):
        script.write_text(f"# A remark.\n{script.read_text()}")
        assert (RECIPE.key("tree"), meaning(images)) == (key, before)
        script.write_text(f"{script.read_text()}\nexit\n")
        assert before != (before := meaning(images))
    assert replace(RECIPE, epoch=recipe.EPOCH + 1).key("tree") != key


def key_with(*packages, conda=(), cython=False):
    """The key under a toolchain that also holds `packages`, each as NAME=VERSION[=BUILD]."""
    usual = ("python=3.8.1", "gxx_impl_linux-64=9.5.0", "llvmdev=10.0.1")
    files = {}
    for text in (*usual, *packages):
        name, version, *_ = text.split("=")
        sha256 = hashlib.sha256(text.encode()).hexdigest()
        files[name] = Artifact(name=name, version=version, filename=name, sha256=sha256)
    lock = Lock.model_construct(toolchain=tuple(files.values()))
    return Recipe.of(lock, Pins(conda=conda), "release", cython).key("tree")


def test_a_build_made_without_a_pinned_library_is_not_reused_with_it():
    builds = ["openblas=0.3.20=pthreads", "openblas=0.3.20=openmp", "openblas=0.3.21"]
    keys = {key_with(), *(key_with(build, conda=("openblas>=0.3",)) for build in builds)}
    assert len(keys) == 4


def test_only_what_the_compiler_sees_splits_builds():
    plain = key_with()
    assert key_with("pytorch-cpu=1.13", "mkl=2022.1") == plain
    assert key_with("pytorch-cpu=1.13", conda=("pytorch-cpu=1.13",)) == plain
    assert key_with("python=3.9.1", "llvmdev=10.0.1=rebuilt", "cython=3.0") == plain
    assert key_with("python=3.8.20", cython=True) == key_with(cython=True)
    others = [key_with(changed) for changed in ("llvmdev=11.0", "zstd=1.5")]
    others += [key_with(x, cython=True) for x in ("cython=3.0", "cython=3.1", "python=3.9.1")]
    assert len({plain, *others}) == 6
