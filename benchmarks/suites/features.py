"""Each feature from Python, by its command and in its notebook, on a small and a large input.

Each cell is one run of a new process, from Python's start and reading the file to the result,
with the peak memory of its largest process. A run that compiles kernels is repeated. Notebooks
run by `movierec run`, and do much besides the feature. Small is ML-100K, or without it the sample.
Large is synthetic, with a seed of its own, 20,000 users and 2.9 million ratings.

`--only` is a regular expression over names such as "closed, command, large". For example,
`--only "(SparseRules|inspect).*small"` runs two features on the small input.
"""

import os
import shlex
from dataclasses import asdict
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

import movierec
from benchmarks import synthetic
from benchmarks.bench import Bench, log_progress
from benchmarks.comparison import MOVIEREC
from benchmarks.layouts import Layouts
from benchmarks.measure import Measurement
from benchmarks.tables import ABSENT, format_cost, format_table
from benchmarks.whole_process import measure_process

LARGE_USERS, LARGE_SEED = 20_000, 1
SIZES = "small", "large"
REPORT_TIMEOUTS = 5  # the report runs a dozen notebooks


class Feature(NamedTuple):
    """The job in each interface that has it. `{0.NAME}` is a file of `Layouts`."""

    python: str = ""
    command: str = ""
    notebook: str = ""


def create_mining_feature(file: str, reading: str = "", flags: str = "") -> Feature:
    python = f"mr.apriori(mr.read_baskets({file}{reading}), 0.1).rules(0.5).table()"
    return Feature(python, f"mine {file} {flags} --min-support 0.1")


def create_condensed_feature(kind: str) -> Feature:
    python = f"mr.apriori(mr.read_baskets('{{0.lines_path}}'), 0.04, kind='{kind}').table()"
    command = f"mine '{{0.lines_path}}' --itemsets --kind {kind} --min-support 0.04"
    return Feature(python, command, EXPLOSIONS)


def create_rules_feature(python: str) -> Feature:
    return Feature(python, notebook="15-rules-at-work data='{0.data}'")


DATA = "mr.load('{0.data}')"
LIKES = f"likes = mr.Baskets.from_ratings({DATA}); "
RULES = LIKES + "rules = mr.apriori(likes, 0.04, 3).rules(0.5, max_consequents=1); "
EXPLOSIONS, WHAT_NEXT = "05-explosions data='{0.data}'", "14-what-next data='{0.data}'"
FEATURES = {
    "a log without stars": Feature(
        "mr.partners(mr.load('{0.log_path}')).save('partners.csv')",
        "partners --data '{0.log_path}' -o partners.csv",
        "02-rules data='{0.log_path}'",
    ),
    "baskets in lines": create_mining_feature("'{0.lines_path}'")._replace(
        notebook="02-rules baskets='{0.lines_path}'"
    ),
    "baskets in rows": create_mining_feature(
        "'{0.long_path}'",
        ", basket=['shop', 'card'], item='sku'",
        "--basket shop --basket card --item sku",
    ),
    "one-hot baskets": create_mining_feature("'{0.one_hot_path}'"),
    "attributes": create_mining_feature(
        "'{0.attributes_path}'", ", layout='attributes'", "--layout attributes"
    ),
    "ARFF": create_mining_feature("'{0.arff_path}'"),
    "SPMF": create_mining_feature("'{0.spmf_path}'"),
    **{kind: create_condensed_feature(kind) for kind in ("closed", "maximal", "generators")},
    "rule_basis": Feature(
        "mr.rule_basis(mr.read_baskets('{0.lines_path}'), 0.06, 0.8).table()",
        "mine '{0.lines_path}' --basis --min-support 0.06 --min-confidence 0.8",
        EXPLOSIONS,
    ),
    "trace": Feature(
        LIKES + "mr.trace(likes, 0.1).totals()", notebook="13-apriori data='{0.data}'"
    ),
    "sessions": Feature(f"mr.Baskets.from_ratings({DATA}, gap='6h')", notebook=WHAT_NEXT),
    "sequence_rules": Feature(f"mr.sequence_rules({DATA}).significant()", notebook=WHAT_NEXT),
    "NextRules": Feature(
        f"model = mr.recommenders.NextRules().fit({DATA}); "
        "model.recommend(profile=mr.read_profile('{0.profile_path}', model))",
        notebook=WHAT_NEXT,
    ),
    "item types": create_rules_feature(
        f"mr.apriori(mr.Baskets.from_ratings({DATA}, dislikes=2, genres=0.4), 0.04, 3).rules(0.5)"
    ),
    "measures": create_rules_feature(
        RULES + "rules.sort('odds_ratio_low').filter(min_improvement=0.05)"
    ),
    "apply": create_rules_feature(RULES + "rules.apply(likes)"),
    "save and load_rules": create_rules_feature(
        RULES + "rules.save('r.parquet'); mr.load_rules('r.parquet')"
    ),
    "contrast": create_rules_feature(
        LIKES + "odd = likes.ids % 2 == 1; mr.contrast(likes.take(odd), likes.take(~odd))"
    ),
    "partners": Feature(
        f"mr.partners({DATA}).save('partners.csv')", "partners --data '{0.data}' -o partners.csv"
    ),
    "atlas": Feature(
        f"mr.partners({DATA}).save_atlas('atlas.html')", "atlas --data '{0.data}' -o atlas.html"
    ),
    "SparseRules": Feature(
        f"model = mr.recommenders.SparseRules().fit({DATA}); "
        "model.recommend(profile=mr.read_profile('{0.profile_path}', model))",
        "recommend --data '{0.data}' --profile '{0.profile_path}' --no-cache",
        "16 data='{0.data}'",
    ),
    "shelves": Feature(
        f"model = mr.recommenders.NextRules().fit({DATA}); "
        "model.recommend_shelves(model.user_ids[:1000], shelf_count=3)",
        notebook=WHAT_NEXT,
    ),
    "rolling compare": Feature(
        "models = [mr.recommenders.NextRules(), mr.recommenders.EASE()]; "
        f"mr.compare({DATA}, models, split='rolling')",
        notebook=WHAT_NEXT,
    ),
    "inspect": Feature(command="inspect '{0.log_path}'"),
    "to_html": create_rules_feature(RULES + "rules.head(10_000).to_html('rules.html')"),
    "report": Feature(command="report --data '{0.data}'"),
}


def prepare_inputs(bench: Bench, size: str) -> Layouts:
    data = bench.data.public / "ml-100k" if bench.data.public else synthetic.DATA / "sample"
    if size == "large":
        data = bench.data.scratch / "large synthetic"
        synthetic.write_dataset(data, LARGE_USERS, seed=LARGE_SEED)
    return Layouts(data, bench.data.scratch / size)


def build_arguments(interface: str, job: str) -> list[str]:
    if interface == "python":
        return ["-c", f"import movierec as mr; {job}"]
    return ["-m", "movierec", *(["run"] if interface == "notebook" else []), *shlex.split(job)]


def list_cached_kernels() -> set[Path]:
    cache = os.environ.get("NUMBA_CACHE_DIR") or Path(movierec.__file__).parent
    return set(Path(cache).rglob("*.nbc"))


def run(bench: Bench) -> str:
    if MOVIEREC in bench.excluded_libraries:
        return ""
    get_inputs = cache(lambda size: prepare_inputs(bench, size))

    @cache  # Several features share a notebook.
    def measure_job(interface: str, job: str, size: str) -> Measurement:
        arguments = build_arguments(interface, job.format(get_inputs(size)))
        timeout = bench.timeout * (REPORT_TIMEOUTS if job.startswith("report") else 1)
        for _ in range(2):
            before, directory = list_cached_kernels(), mkdtemp(dir=bench.data.scratch)
            result = measure_process(arguments, timeout, Path(directory), MOVIEREC_CACHE=directory)
            if list_cached_kernels() == before:
                break
        return result

    rows, columns = [], list(product(Feature._fields, SIZES))
    for name, feature in FEATURES.items():
        cells = dict.fromkeys(columns, ABSENT)
        for interface, size in columns:
            job, case = getattr(feature, interface), f"{name}, {interface}, {size}"
            if job and bench.is_selected(case):
                result = measure_job(interface, job, size)
                log_progress(f"{case:42}{format_cost(result)}")
                bench.record_result(case, library=MOVIEREC, **asdict(result))
                if result.status == "failed":
                    bench.errors.append(f"{case}: {result.note}")
                cells[interface, size] = format_cost(result)
        if set(cells.values()) != {ABSENT}:
            rows.append([name, *cells.values()])
    header = [f"{interface.capitalize()}, {size}" for interface, size in columns]
    return format_table(["Feature", *header], rows) if rows else ""
