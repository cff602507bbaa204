import io

import pytest
from PIL import Image

import movierec as mr
from movierec.plots.style import create_axes, format_label


@pytest.mark.parametrize("text", ["$5 for $10", r"$\nonsense{$", r"a\$b$c$", "<b>x</b>"])
def test_plain_text_is_drawn_as_typed(text):
    def render_label(label, **options):
        figure, ax = create_axes("", 2, 1)
        ax.text(0, 0.5, label, **options)
        return figure.to_png()

    assert render_label(format_label(text)) == render_label(text, parse_math=False)


def test_shortened_sequels_stay_apart():
    titles = [f"The Lord of the Rings: The Very Long Story, Part {n} (2001)" for n in (1, 2)]
    for number, title in enumerate(titles, 1):
        lines = format_label(title, 19, 2).split("\n")
        assert len(lines) == 2
        assert max(map(len, lines)) <= 19
        assert " ".join(lines).endswith(f"Part {number} (2001)")


def test_one_long_word_keeps_both_ends():
    assert format_label("a" * 50 + "z" * 50, 9) == "aaaa…zzzz"


def test_other_names_go_first():
    assert format_label("Twelve Monkeys (a.k.a. 12 Monkeys) (1995)", 30) == "Twelve Monkeys (1995)"


def test_a_chart_is_a_png_of_its_size():
    assert Image.open(io.BytesIO(create_axes("x", 3, 2)[0].to_png())).size == (300, 200)


def test_subjects_load_by_name():
    assert {"setup", "rules", "ratings"} <= set(dir(mr.plots))
    assert mr.plots.style.format_label is format_label
    assert not hasattr(mr.plots, "nothing")
