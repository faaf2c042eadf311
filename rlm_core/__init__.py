"""Put a question to text far too large for a model's window.

`RLM` and `Workspace` are for users of the library. The rest is for plugins; see docs/plugins.md.
The public names are listed in `__init__.pyi`. Each is imported when it is first used, so the core
starts without `kit`.
"""

import lazy_loader

from .version import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
