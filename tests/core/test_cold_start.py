"""What a new process imports and compiles."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

import movierec as mr

EXAMPLE = """
baskets = mr.Baskets.from_transactions([["a", "b"], ["a", "b", "c"], ["a", "c"]])
rules = mr.apriori(baskets, min_support=0.3).rules()
"""
IS_COMPILED = "print('numba' in sys.modules)\n"


def run_script(script, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "MOVIEREC_INTERPRET"} | variables
    command = [sys.executable, "-c", f"import sys\nimport movierec as mr\n{script}"]
    return subprocess.check_output(command, env=environment, text=True).splitlines()


def count_statements(path):
    """Count the statements of a file, without its docstrings."""
    statements = [
        n for n in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(n, ast.stmt)
    ]
    return sum(not (isinstance(n, ast.Expr) and type(n.value) is ast.Constant) for n in statements)


@pytest.mark.parametrize("interpret", ["0", "1"])
def test_the_three_line_example_imports_only_a_small_core(interpret):
    script = "for m in list(sys.modules.values()): print(getattr(m, '__file__', ''))"
    package = Path(mr.__file__).parent
    paths = map(Path, run_script(EXAMPLE + script, MOVIEREC_INTERPRET=interpret))
    imported = [path for path in paths if path.is_relative_to(package)]
    assert {path.relative_to(package).parts[0] for path in imported} == {"__init__.py", "core"}
    assert sum(map(count_statements, imported)) <= 3000


def test_ml_1m_is_mined_from_an_empty_cache_without_numba(shared_data, tmp_path):
    script = f"""
baskets = mr.Baskets.from_ratings(mr.load({str(shared_data / "ml-1m")!r}))
print(sum(len(mr.apriori(baskets, s).to_frame()) for s in (0.1, 0.07, 0.045)))
mr.apriori(baskets, 0.05).rules()
"""
    assert run_script(script + IS_COMPILED, NUMBA_CACHE_DIR=str(tmp_path)) == ["501765", "False"]


def test_cached_kernels_are_loaded_by_a_repeated_search_but_not_by_one_small_job():
    mr.apriori(mr.Baskets.from_transactions([["a", "b"], ["a", "b", "c"], ["a", "c"]]), 0.3)
    assert run_script((EXAMPLE + IS_COMPILED) * 2) == ["False", "True"]


def test_numba_disable_jit_gives_the_same_results():
    # The SIMD kernels of closed itemsets have no interpreted form.
    script = f"""{EXAMPLE}
print(len(rules), 'numba' in sys.modules)
from movierec.core import jit
jit.forced_choice = True
print(len(mr.apriori(baskets, 0.3)), len(mr.apriori(baskets, 0.3, kind="closed")))
import numba
print(bool(numba.config.DISABLE_JIT))
"""
    assert run_script(script, NUMBA_DISABLE_JIT="1") == ["3 False", "7 4", "True"]
