"""Doctest collection imports every module, so it skips those that import a missing extra."""

from importlib.util import find_spec

collect_ignore = [] if find_spec("distributed") else ["movierec/mining/distributed.py"]
