"""Tune recommenders on validation data, and compare them on ratings that they never saw."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
