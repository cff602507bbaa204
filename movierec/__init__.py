"""Fast association rules on movie ratings.

Names load on first use, so that `import movierec` pulls in no heavy library. `__init__.pyi` lists
them, for the loader, for editors and for type checkers.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
