"""Python imports this as it starts, because `promptlint record` puts this folder on PYTHONPATH.

Any Python may get here, even Python 2, and none may be disturbed.
"""

import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _here]

try:
    if sys.version_info >= (3, 7) and os.environ.get("PROMPTLINT_SPOOLS") and "_promptlint_recorder" not in sys.modules:
        from importlib.util import module_from_spec, spec_from_file_location

        # Under a name of its own: this environment may have no promptlint, or another version of it.
        _file = os.path.join(os.path.dirname(_here), "recorder", "__init__.py")
        _spec = spec_from_file_location("_promptlint_recorder", _file)
        assert _spec is not None and _spec.loader is not None
        _recorder = sys.modules[_spec.name] = module_from_spec(_spec)
        _spec.loader.exec_module(_recorder)
        _recorder.start(os.environ["PROMPTLINT_SPOOLS"].split(os.pathsep))
except Exception:
    pass

# The environment's own `sitecustomize` runs in our place. Where there is none, `site` expects the ImportError.
_this = sys.modules.pop("sitecustomize")
__import__("sitecustomize")
