"""About a million rules with their measures, against the compiled miners.

pyfim makes rules only straight from baskets and with one consequent, and reports six measures
here. rusket makes them only from itemsets and with consequents of any length. So each has its
own case.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import movierec as mr
from benchmarks.bench import Bench
from benchmarks.comparison import MOVIEREC, Case, Implementation, Target
from benchmarks.measure import Call
from benchmarks.miners import PYFIM_ALGORITHMS, Mining, compute_checksum, prepare_rusket
from benchmarks.tables import format_comparison


@dataclass(frozen=True)
class RuleJob:
    mining: Mining
    confidence: float

    @property
    def min_confidence(self) -> float:
        """Slightly lower, so that no library's rounding drops a rule right on the threshold."""
        return self.confidence - 1e-9


def prepare_movierec_from_baskets(job: RuleJob) -> Call:
    matrix, min_support = job.mining.matrix, job.mining.min_support

    def run() -> object:
        itemsets = mr.apriori(mr.Baskets.from_matrix(matrix), min_support=min_support)
        return itemsets.rules(min_confidence=job.min_confidence, max_consequents=1).to_frame()

    return Call(run, compute_checksum)


def prepare_pyfim_from_baskets(algorithm: str, job: RuleJob) -> Call:
    import fim

    name, variant = PYFIM_ALGORITHMS[algorithm]
    # Mode "o" takes the support of the whole rule, not of its antecedent; zmin bars an empty one.
    run = partial(
        getattr(fim, name),
        job.mining.to_lists(),
        target="r",
        supp=-job.mining.min_count,
        conf=100 * job.min_confidence,
        zmin=2,
        mode="o",
        report="asxycl",
        **variant,
    )
    return Call(run, lambda rules: (len(rules), sum(rule[2] for rule in rules)))


def prepare_movierec_from_itemsets(job: RuleJob) -> Call:
    baskets = mr.Baskets.from_matrix(job.mining.matrix)
    itemsets = mr.apriori(baskets, min_support=job.mining.min_support)
    options = {"min_confidence": job.min_confidence, "max_consequents": None}
    return Call(lambda: itemsets.rules(**options).to_frame(), compute_checksum)


def prepare_rusket_from_itemsets(job: RuleJob) -> Call:
    import rusket

    itemsets = prepare_rusket("eclat", job.mining).run()
    itemsets["itemsets"] = itemsets["itemsets"].tolist()  # it reads lists faster than Arrow's
    run = partial(
        rusket.association_rules,
        itemsets,
        job.mining.basket_count,
        min_threshold=job.min_confidence,
    )
    return Call(run, job.mining.compute_checksum_from_supports)


def prepare_csv_export(job: RuleJob) -> Call:
    itemsets = mr.apriori(mr.Baskets.from_matrix(job.mining.matrix), job.mining.min_support)
    rules, path = itemsets.rules(job.min_confidence, 1), job.mining.path.with_name("rules.csv")
    return Call(partial(rules.to_csv, path), lambda _: (path.read_bytes().count(b"\n") - 1, 0))


FROM_BASKETS = [
    Implementation(MOVIEREC, "", prepare_movierec_from_baskets),
    *(
        Implementation("pyfim", name, partial(prepare_pyfim_from_baskets, name))
        for name in ("fpgrowth", "eclat", "apriori")  # the others make no rules
    ),
]
FROM_ITEMSETS = [
    Implementation(MOVIEREC, "", prepare_movierec_from_itemsets),
    Implementation("rusket", "", prepare_rusket_from_itemsets),
]


def list_cases(bench: Bench) -> Iterator[Case]:
    if bench.has_public_data("rules of ML-1M"):
        label, matrix, support = "ML-1M", bench.data.get_ml_1m_matrix, 0.05
    else:
        label, matrix, support = (
            "generated",
            partial(bench.data.get_generated_matrix, 20_000, 60, 45),
            0.23,
        )
    for work, confidence, implementations in [
        ("baskets to rules with one consequent", 0.3, FROM_BASKETS),
        ("itemsets to all rules", 0.6, FROM_ITEMSETS),
        ("rules to CSV", 0.3, [Implementation(MOVIEREC, "", prepare_csv_export)]),
    ]:
        name = f"{label} at {support:.0%}, confidence {confidence:.0%}: {work}"
        if bench.is_selected(name):
            job = RuleJob(Mining(matrix(), support), confidence)
            warm_up = RuleJob(Mining(bench.data.get_tiny_matrix(), 0.1), confidence)
            peer = implementations[-1].library
            targets = [] if peer == MOVIEREC else [Target(peer, (peer,), 5)]
            yield Case(name, job, warm_up, implementations, targets)


def run(bench: Bench) -> str:
    return format_comparison(bench.compare_cases(list_cases(bench)), "Rules")
