"""Notebook execution: with parameters, in a grid, as a report, or in JupyterLab."""

from movierec.io.shell import command
from movierec.running.exercises import check_answer
from movierec.running.results import parse_parameters, record, stop

__all__ = ["check_answer", "command", "parse_parameters", "record", "stop"]
