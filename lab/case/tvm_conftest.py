"""Adapts the `conftest.py` at the root of TVM's tree to whichever TVM version runs the test.

From 2021-08-27 until 2026-07-06 that file loads `tvm.testing.plugin`, which other trees lack.
Earlier versions of the file define the same hooks themselves, and those hooks call helpers that
later trees lack.
"""

CONFTEST = "conftest.py"
_ADAPTER = b"""

# Added by lab, so that the tests also start on a TVM of another period.
def _fit_the_plugins_to_this_tvm(own, plugin="tvm.testing.plugin"):
    import importlib.util
    import os

    folders = getattr(importlib.util.find_spec("tvm"), "submodule_search_locations", None) or []
    exists = any(os.path.exists(os.path.join(x, "testing", "plugin.py")) for x in folders)
    named = own.get("pytest_plugins", [])
    named = [named] if isinstance(named, str) else list(named)
    if exists and plugin not in named:  # The plugin takes the place of this file's own hooks.
        for name in [name for name in own if name.startswith("pytest_")]:
            del own[name]
    own["pytest_plugins"] = [name for name in named if name != plugin] + [plugin] * exists


_fit_the_plugins_to_this_tvm(globals())
"""


def adapt_conftest(conftest: bytes) -> bytes:
    """Append code to TVM's `conftest.py` that loads `tvm.testing.plugin` only where it exists."""
    return conftest + _ADAPTER
