import ast
import re
import shutil
from dataclasses import replace

from lab import state
from lab.build import recipe
from lab.build.recipe import Recipe

# The epoch, and the digest of the build's scripts when someone last judged that it still held.
CONSIDERED = (1, "7cfbd1887a705e2e87d6")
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
