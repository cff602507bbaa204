"""The command `mine`."""

from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import click

import movierec as mr
from movierec.cli.error_formatting import rename_options
from movierec.cli.options import (
    add_reading_options,
    check_output_path,
    count_option,
    get_reading_options,
    option,
    parse_path,
    path_option,
)
from movierec.cli.output import EscapedOutput, print_json, print_remark, print_table
from movierec.core.errors import InputError, Option
from movierec.running.reading_options import BASKETS

if TYPE_CHECKING:
    import pandas as pd


TABLE_ROWS = 20  # A table of this height fits a terminal.


@click.command()
@click.argument("file", type=parse_path)
@option("--itemsets", is_flag=True, help="Frequent itemsets, not rules.")
@option("--kind", type=click.Choice(["all", "closed", "maximal", "generators"]), default="all")
@option("--basis", is_flag=True, help="Only the rules from which all the others follow.")
@option("--min-support", type=float, help="A fraction of the baskets.  [default: 0.01]")
@count_option("--min-count", help="The minimum support as a number of baskets.")
@option("--min-confidence", type=float, help="[default: 0.5]")
@option("--min-lift", type=float)
@count_option("--max-len", help="The maximum items in an itemset or a rule.")
@count_option("--max-consequents", help="The maximum items in a consequent.")
@count_option("--max-patterns", help="Reject a larger result.  [default: 20 million]")
@path_option("--categories", help="A table of items and their categories, added as items.")
@path_option("--labels", help="A table of item ids and their names.")
@option("--sort", metavar="MEASURE", help="Descending.  [default: lift, or count for itemsets]")
@count_option("-n", help=f"Rows to output.  [default: {TABLE_ROWS} in a table, else all]")
@option("--format", type=click.Choice(["table", "csv", "json"]), help="[default: table]")
@path_option("-o", "--output", help="Write a .csv, .parquet or .html file instead of printing.")
@add_reading_options(BASKETS)
def mine(file: Path, output: Path | None, n: int | None, **arguments: Any) -> None:
    """Find rules or frequent itemsets in a file of baskets.

    FILE has one basket per line, a column per item, or a row per item if you name its columns.
    ARFF and SPMF files are read too.

    \b
      movierec mine baskets.csv --min-support 0.005 --min-confidence 0.3
      movierec mine orders.xlsx --basket "Order No" --item Product -o rules.html
    """
    from movierec.data.export import get_table_format

    options = SimpleNamespace(**arguments)
    output_format = options.format or "table"
    if output:
        if options.format:
            raise InputError("--output takes the format from its suffix. Omit --format.")
        check_output_path(output, file, options.categories, options.labels)
        output_format = get_table_format(output, ["CSV", "Parquet", "HTML"])
    with rename_options({"rule_basis": "basis"}):
        patterns = _mine_patterns(file, options)
    row_count = n or (TABLE_ROWS if output_format == "table" else len(patterns))
    selected = patterns.head(row_count)
    if output:
        getattr(selected, f"to_{output_format.lower()}")(output)
    elif output_format == "table":
        print_table(selected.table(None))
    elif output_format == "csv":
        selected.to_csv(EscapedOutput())
    else:
        print_json(selected.to_frame())
    hint = (
        f" These are the first {row_count:,}; -n gives more." if row_count < len(patterns) else ""
    )
    if not len(patterns):
        hint = (
            " Lower --min-support, --min-count, --min-confidence or --min-lift, or raise --max-len."
        )
        if patterns.baskets.sizes.max() < 2:
            hint = f" No basket has two items. Check {'--basket' if options.basket else '--sep'}."
    print_remark(f"{file.name}: {patterns.baskets.describe()}.")
    print_remark(f"{patterns.describe()}.{hint}")


def _mine_patterns(file: Path, options: SimpleNamespace) -> Any:
    from movierec.core.thresholds import DEFAULT_MAX_PATTERNS, resolve_min_confidence

    for mode, names in {
        "itemsets": ("min_confidence", "min_lift", "max_consequents"),
        "basis": ("itemsets", "kind", "max_len", "max_consequents"),
    }.items():
        for name in names if getattr(options, mode) else ():
            if getattr(options, name) not in (None, False, "all"):
                raise InputError(Option(name), f" does not apply to --{mode}. Omit one of them.")
    confidence = 0.5 if options.min_confidence is None else options.min_confidence
    resolve_min_confidence(confidence)  # An invalid value fails before the mining.
    support = 0.01 if options.min_support is options.min_count is None else options.min_support
    baskets = mr.read_baskets(file, **get_reading_options(vars(options), BASKETS))
    if options.labels:
        baskets = baskets.with_labels(_read_item_table(options.labels, baskets))
    if options.categories:
        baskets = baskets.with_categories(_read_item_table(options.categories, baskets))
    limit = options.max_patterns or DEFAULT_MAX_PATTERNS
    limits = {"min_count": options.min_count, "max_patterns": limit}
    if options.basis:
        rules = mr.rule_basis(baskets, support, confidence, order_by=None, **limits)
    else:
        itemsets = mr.apriori(baskets, support, options.max_len, kind=options.kind, **limits)
        if options.itemsets:
            return itemsets.sort(options.sort or "count")
        rules = itemsets.rules(
            confidence, options.max_consequents, order_by=None, max_patterns=limit
        )
    return rules.filter(min_lift=options.min_lift).sort(options.sort or "lift")


def _read_item_table(file: Path, baskets: mr.Baskets) -> pd.DataFrame:
    """Read a table as text, except its first column if the items of `baskets` are integers."""
    from movierec.data.site_ids import parse_integers
    from movierec.data.tables import read_table

    table = read_table(file)
    if baskets.vocabulary.labels.dtype.kind in "iu":
        table.isetitem(0, parse_integers(table.iloc[:, 0]))
    return table
