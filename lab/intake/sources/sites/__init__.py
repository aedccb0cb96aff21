"""Each module here is a site that reports come from. Adding one takes no other change.

It has `fetch(source, settings, sites)`, which gives the reporter's own posts as one text, or None
if `source` is not of that site, and `uploads(sites)`, a pattern for the addresses of its files.
"""

import importlib
import pkgutil
from types import ModuleType


def all_sites() -> list[ModuleType]:
    return [importlib.import_module(f"{__name__}.{x.name}") for x in pkgutil.iter_modules(__path__)]
