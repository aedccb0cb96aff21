"""Find the release or commit that introduced a failure, or the one that fixed it.

`lab.bisect` is both this package and a function of the public interface, so calling the package
calls `lab.bisect.driver.bisect`.
"""

import importlib
import sys
from types import ModuleType


class _CallablePackage(ModuleType):
    def __call__(self, *arguments: object, **named: object) -> object:
        return importlib.import_module(f"{__name__}.driver").bisect(*arguments, **named)


sys.modules[__name__].__class__ = _CallablePackage
