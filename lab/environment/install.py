"""Install the layers that a spec describes. All decisions were made when it was planned."""

from dataclasses import dataclass, replace

from lab.environment import compiler, stack
from lab.environment.constraints import BuildKind
from lab.environment.shared import downloading_ahead, shared_stack
from lab.environment.spec import EnvironmentSpec, Tree
from lab.runtime.protocol import Base, Layer, Runtime
from lab.settings import Settings


@dataclass(frozen=True)
class Installed:
    """An installed environment that is ready to run a script, and where its TVM came from."""

    layer: Layer  # the top layer
    base: Base
    build: BuildKind
    commit: str | None = None  # None for a wheel, whose commit is read during the run
    built_from: str | None = None  # the commit that the libraries were compiled from
    # The layer that adds g++ on top, if `layer` has none. It may not be installed yet.
    compiler: Layer | None = None


def install(
    settings: Settings, runtime: Runtime, spec: EnvironmentSpec, as_image: bool = False
) -> Installed:
    """Install the environment that `spec` describes, compiling TVM if no cached build fits.

    It shares its packages with other environments, unless it is needed `as_image`. Raise
    Unbuildable if TVM does not compile.
    """
    lock, tvm, base = spec.lock, spec.tvm, runtime.base(spec.base)
    defers_compiler = not (spec.recipe or as_image) and compiler.can_defer(lock)
    make = compiler.toolchain_without_compiler if defers_compiler else stack.toolchain_layer
    # A build's toolchain is an image, which its clang is added to.
    toolchain = replace(make(settings, base, lock), mounted=not (spec.recipe or as_image))
    packages = (stack.packages_layer if as_image else shared_stack)(settings, toolchain, lock)
    if isinstance(tvm, Tree) and spec.recipe:
        from lab.environment.source.install import tree_layers

        layer, build = tree_layers(settings, runtime, spec.recipe, tvm, packages)
        installed = Installed(layer, base, build.how, tvm.commit, build.record.commit)
    else:
        layer = stack.wheel_layer(settings, packages, lock) if as_image else packages
        installed = Installed(layer, base, "wheel")
    top = replace(installed.layer, env={**installed.layer.env, **spec.variables})
    if overlay := spec.overlay:
        top = overlay.layer(top) if overlay.edits else top
        if overlay.commit:
            installed = replace(installed, commit=overlay.commit, built_from=overlay.wheel_commit)
    if missing := runtime.missing(top):
        with downloading_ahead(settings, lock, missing):
            runtime.ensure(toolchain)
        # A tree or a patch may be anyone's, so it is unpacked with no other layer writable.
        for layer in top.stack[len(packages.stack) - 1 : -1]:
            runtime.ensure(layer)
    runtime.ensure(top)
    deferred = compiler.compiler_layer(settings, top, lock) if defers_compiler else None
    return replace(installed, layer=top, compiler=deferred)
