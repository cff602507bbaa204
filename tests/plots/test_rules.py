from itertools import combinations

import numpy as np
import pytest

import movierec as mr
from movierec.plots import rules as plots

MATHTEXT = r"$\nonsense{ for $10"


def mine_rules(rows, max_len=None, min_confidence=0.7):
    baskets = mr.Baskets.from_transactions(rows)
    return mr.apriori(baskets, min_count=1, max_len=max_len).rules(min_confidence)


@pytest.mark.parametrize("draw", [plots.scatter, plots.matrix, plots.network])
def test_any_rules_can_be_drawn(draw):
    assert (
        draw(mine_rules([[MATHTEXT, 7, "c"], [MATHTEXT, 7], ["d"]])).to_png().startswith(b"\x89PNG")
    )
    assert "no rules" in draw(mine_rules([["a"], ["b"]])).get_suptitle()


def test_scatter_positions_rules_by_support_and_confidence():
    figure = plots.scatter(mine_rules([["a", "b"], ["a"], ["c"], ["c"]], min_confidence=0.5))
    markers = figure.axes[0].collections[0]
    assert sorted(markers.get_offsets().tolist()) == [[0.25, 0.5], [0.25, 1]]
    assert markers.get_array().tolist() == [2, 2]


def test_a_thinned_scatter_says_so():
    figure = plots.scatter(mine_rules([range(5)], max_len=2), max_points=10)
    assert "20 rules (one in 2 drawn)" in figure.get_suptitle()
    assert len(figure.axes[0].collections[0].get_offsets()) == 10


def test_matrix_puts_each_lift_under_its_sides():
    ax = plots.matrix(mine_rules([["a", "b"], ["b"], ["c", "d"], ["d"], ["d"], ["d"]])).axes[0]
    rows, columns = ([t.get_text() for t in axis.get_ticklabels()] for axis in (ax.yaxis, ax.xaxis))
    lifts = ax.collections[0].get_array()
    cells = {(rows[r], columns[c]): lifts[r, c] for r, c in np.argwhere(~lifts.mask)}
    assert cells == {("a", "b"): 3, ("c", "d"): 1.5}


def get_arrows(figure):
    ax = figure.axes[0]
    names = {text.get_bbox_patch(): text.get_text() for text in ax.texts}
    return {(names[arrow.patchA], names[arrow.patchB]) for arrow in ax.patches}


def test_arrows_lead_from_antecedent_to_consequent():
    assert get_arrows(plots.network(mine_rules([["a", "b"], ["b"], ["c"], ["c"]]))) == {("a", "b")}


def test_longer_rule_has_its_own_node():
    rules = mine_rules([["a", "b", "c"], ["a"], ["b"], ["a"], ["b"], ["c", "a"], ["c", "b"]])
    assert get_arrows(plots.network(rules)) == {("a", "+"), ("b", "+"), ("+", "c")}


@pytest.fixture(scope="module")
def star_rules():
    """Ten rules from "hub", weakest first. The lift of item `i` falls as `i` grows."""
    rows = [["hub", *range(10)]] + [list(range(first, 10)) for first in range(10)]
    return mine_rules(rows, max_len=2).filter(antecedent="hub").take(slice(None, None, -1))


def test_network_labels_cover_arrows_that_end_outside_them(star_rules):
    figure = plots.network(star_rules)
    figure.to_png()
    ax = figure.axes[0]
    assert max(arrow.zorder for arrow in ax.patches) < min(label.zorder for label in ax.texts)
    boxes = [label.get_window_extent() for label in ax.texts]
    ends = [ax.transData.transform(arrow.get_path().vertices[0]) for arrow in ax.patches]
    assert not any(box.contains(*end) for box in boxes for end in ends)


def test_network_draws_every_rule_of_one_antecedent(star_rules):
    figure = plots.network(star_rules)
    assert get_arrows(figure) == {("hub", str(item)) for item in range(10)}
    assert "omitted" not in figure.get_suptitle()


@pytest.mark.parametrize("options", [{"max_nodes": 3}, {"max_per_item": 2}])
def test_network_keeps_the_strongest_and_counts_the_omitted(star_rules, options):
    figure = plots.network(star_rules, **options)
    assert get_arrows(figure) == {("hub", "0"), ("hub", "1")}
    assert "2 of 10 rules; 8 omitted" in figure.get_suptitle()


def test_matrix_keeps_the_strongest_and_counts_the_omitted(star_rules):
    figure = plots.matrix(star_rules, columns=3)
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == ["0", "1", "2"]
    assert "3 of 10 rules; 7 omitted" in figure.get_suptitle()


def test_percentage_axis_has_no_label_above_100(star_rules):
    figure = plots.scatter(star_rules)
    figure.draw_without_rendering()
    labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert max(float(label[:-1]) for label in labels if label) == 100
    assert figure.axes[0].get_ylim()[1] < 1.01


def test_network_labels_are_titles_that_do_not_overlap(sample):
    rules = mr.apriori(mr.Baskets.from_ratings(sample), 0.06, max_len=2).rules(0.4)
    figure = plots.network(rules, max_per_item=2)
    figure.draw_without_rendering()
    labels = figure.axes[0].texts
    assert len(labels) == 30
    assert all(label.get_text().endswith(")") for label in labels)
    boxes = [label.get_bbox_patch().get_window_extent() for label in labels]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_cohort_gap_draws_both_supports():
    baskets = mr.Baskets.from_transactions([["a", MATHTEXT], ["b", "c"], ["b", "c"], ["b", "c"]])
    figure = plots.cohort_gap(mr.also_liked(baskets, "a", alpha=1, min_count=1), MATHTEXT)
    figure.draw_without_rendering()
    markers = {c.get_label(): c.get_offsets()[0, 0] for c in figure.axes[0].collections[1:]}
    assert markers == {"all baskets": 0.25, "the cohort": 1}


def test_an_assigned_column_is_drawn():
    rules = mr.apriori(mr.Baskets.from_transactions([["a", "b"], ["a"], ["c"]])).rules(0)
    rules = rules.sort("confidence").assign(net_gain=[7, -3], team="x")
    ax = mr.plots.rules.scatter(rules, x="net_gain", color="phi").axes[0]
    assert ax.collections[0].get_offsets().tolist() == [[7, 1], [-3, 0.5]]
    assert ax.get_xlabel() == "Net gain"
    cells = mr.plots.rules.matrix(rules, color="net_gain").axes[0].texts
    assert sorted(cell.get_text() for cell in cells) == ["-3.00", "7.00"]
    arrows = mr.plots.rules.network(rules, color="net_gain").axes[0].patches
    assert len({arrow.get_edgecolor() for arrow in arrows}) == 2
    assert "1 with no finite value" in mr.plots.rules.scatter(rules, y="conviction").get_suptitle()
    with pytest.raises(mr.InputError, match="must be numeric"):
        mr.plots.rules.scatter(rules, color="team")
