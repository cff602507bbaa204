"""One suite a file. Its `run(bench)` returns Markdown, which is printed under its docstring.

To add a suite, add a file. It can hand cases to `bench.race`, or measure in its own way and save
the figures with `bench.record_result`.
"""
