"""Install the layers that a spec describes. All decisions were made when it was planned."""

from dataclasses import dataclass, replace

from lab.environment import compiler, stack
from lab.environment.constraints import BuildKind
from lab.environment.shared import download_ahead, shared_stack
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
    settings: Settings,
    runtime: Runtime,
    spec: EnvironmentSpec,
    mounted: bool = False,
    as_image: bool = False,
) -> Installed:
    """Install the environment that `spec` describes, compiling TVM if no cached build fits.

    A wheel's environment shares its packages with others, unless it is needed `as_image`. A built
    TVM goes into an image unless it is `mounted`. Raise Unbuildable if TVM does not compile.
    """
    lock, tvm, base = spec.lock, spec.tvm, runtime.base(spec.base)
    toolchain = stack.toolchain_layer(settings, base, lock)
    packages = stack.packages_layer(settings, toolchain, lock)
    defers_compiler = not (spec.recipe or as_image) and compiler.can_defer(lock)
    if isinstance(tvm, Tree) and spec.recipe:
        from lab.environment.source.install import tree_layers

        layer, build = tree_layers(settings, runtime, spec.recipe, tvm, packages, mounted)
        installed = Installed(layer, base, build.how, tvm.commit, build.record.commit)
    elif as_image:
        installed = Installed(stack.wheel_layer(settings, packages, lock), base, "wheel")
    else:
        if defers_compiler:
            toolchain = compiler.toolchain_without_compiler(settings, base, lock)
        installed = Installed(shared_stack(settings, toolchain, lock), base, "wheel")
        if not runtime.has(installed.layer.stack[0]):
            download_ahead(settings, lock)
    top = replace(installed.layer, env={**installed.layer.env, **spec.variables})
    if overlay := spec.overlay:
        top = overlay.layer(top) if overlay.edits else top
        if overlay.commit:
            installed = replace(installed, commit=overlay.commit, built_from=overlay.wheel_commit)
    runtime.ensure(top)
    deferred = compiler.compiler_layer(settings, top, lock) if defers_compiler else None
    return replace(installed, layer=top, compiler=deferred)
