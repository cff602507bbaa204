"""Recommenders: one contract, one ranking step, and a file for each family of models."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
