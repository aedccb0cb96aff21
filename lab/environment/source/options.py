"""How a caller wants TVM built, beyond what a case pins."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, get_args

from lab.build.recipe import Profile
from lab.errors import require_choice

if TYPE_CHECKING:
    from lab.project.toolchains import Toolchain


@dataclass(frozen=True)
class SourceOptions:
    profile: Profile = "release"
    # Run the commit's Python on the library of this other commit. The result is only a hint.
    library_from: str | None = None
    # Use this toolchain and not the commit's own. A case's pins still go on top.
    toolchain: "Toolchain | None" = None
    # Send the tree along with each run and make no image of it, which suits a few short runs.
    mounted: bool = False

    def __post_init__(self) -> None:
        require_choice("profile", self.profile, get_args(Profile))
