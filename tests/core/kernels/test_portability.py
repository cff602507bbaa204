import os
import subprocess
import sys

# Mines dense and sparse baskets with a generic CPU target, and compiles each kernel's IR for Arm.
SCRIPT = r"""
import re
import llvmlite.binding as llvm
import numpy as np
import movierec as mr
from movierec.core import jit
from movierec.core.counting import counters
from movierec.core.kernels import bitsets, candidates, pairs, sparse_counting, subtrees

onehot = np.random.default_rng(0).random((20_000, 70)) < np.geomspace(0.8, 0.02, 70)
baskets = mr.Baskets.from_matrix(onehot)
jit.forced_choice = False
expected = mr.apriori(baskets, 0.03).tree.counts
jit.forced_choice = True
for counters.MAX_CELLS_PER_ITEM in 0, 100:
    assert np.array_equal(mr.apriori(baskets, 0.03).tree.counts, expected)
    mr.apriori(baskets, 0.1).rules().measured_on(baskets.sample(5000))

llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
machine = llvm.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine(opt=1)
for module in bitsets, candidates, pairs, sparse_counting, subtrees:
    for name, kernel in vars(module).items():
        if isinstance(kernel, jit.Kernel) and kernel.dispatcher:
            for code in kernel.dispatcher.inspect_llvm().values():
                code = re.sub(r"(?m)^target .*", "", code)
                # The x86 back end has already rewritten numba's reference counting in this IR.
                code = code.replace("llvm.x86.atomic", "atomic")
                assembly = machine.emit_assembly(llvm.parse_assembly(code))
                print(name, bool(re.search(r"\bcnt\tv\d+\.16b", assembly)))
"""


def test_kernels_count_on_a_generic_cpu_and_compile_for_aarch64(tmp_path):
    variables = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", SCRIPT]
    lines = subprocess.check_output(command, env=os.environ | variables, text=True).splitlines()
    uses_neon_popcount = dict(line.split() for line in lines)
    assert {"fill_bitsets", "count_pairs_in_rows", "insert_records"} <= set(uses_neon_popcount)
    for name in "list_pair_counts", "search_subtrees", "count_in_projections":
        assert uses_neon_popcount[name] == "True"
