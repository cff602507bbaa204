import pytest
from matplotlib.colors import to_hex

import movierec as mr
from movierec.plots.apriori import lattice
from movierec.plots.style import BLUE, ORANGE


def test_each_set_shows_its_outcome_and_a_line_leads_from_the_subset_that_pruned():
    baskets = mr.Baskets.from_transactions([["a", "b"], ["a", "c"]])
    ax = lattice(mr.trace(baskets, min_count=1)).axes[0]
    nodes = {text.get_text(): text for text in ax.texts}
    fills = {name: to_hex(text.get_bbox_patch().get_facecolor()) for name, text in nodes.items()}
    assert (fills["AB 1"], fills["BC 0"], fills["ABC"]) == (BLUE, "#ffffff", ORANGE)
    [line] = [line for line in ax.lines if line.get_color() == ORANGE]
    ends = [list(nodes[name].get_position()) for name in ("BC 0", "ABC")]
    assert line.get_xydata().tolist() == ends


def test_too_many_items_raise_input_error():
    with pytest.raises(mr.InputError, match="at most 6 items"):
        lattice(mr.trace(mr.Baskets.from_transactions([range(7)]), max_len=1))
