"""Functions that draw results, one module per subject.

Every function returns a matplotlib figure: a notebook displays it and `.savefig` writes it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
