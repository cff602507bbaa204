"""Figures of topics."""

from movierec.plots.style import Chart, create_figure, create_placeholder, draw_bars
from movierec.text.topics import Topics

_COLUMNS = 5  # panels two inches wide
_MAX_TOPICS = 40  # eight rows of panels


def top_words(topics: Topics, n: int = 20) -> Chart:
    """Draw each topic's top words as bars, each panel on its own scale.

    Parameters
    ----------
    topics
        The result of `find_topics`.
    n
        The number of words per topic.

    Examples
    --------
    >>> from movierec.text import topics, words
    >>> counts = words.count_words(["cop thief", "ship planet"] * 2)
    >>> top_words(topics.find_topics(counts, "frobenius", n_topics=2)).get_suptitle()
    'NMF, Frobenius: the top words of 2 topics'
    """
    groups = list(topics.top_words(n).groupby("topic"))[:_MAX_TOPICS]
    if not groups:
        return create_placeholder(f"{topics.name}: there are too few words for topics.")
    rows, max_word_count = -(-len(groups) // _COLUMNS), max(len(words) for _, words in groups)
    title = f"{topics.name}: the top words of {len(groups)} topics"
    figure = create_figure(title, 10, 0.5 + rows * (0.4 + 0.135 * max_word_count))
    for panel_index, (topic, words) in enumerate(groups, 1):
        ax = figure.add_subplot(rows, _COLUMNS, panel_index)
        draw_bars(ax, words.set_index("word")["weight"], label_width=16)
        ax.set(xticks=[], ylim=(max_word_count - 0.4, -0.6))
        ax.tick_params(labelsize=8, pad=0)
        ax.spines["bottom"].set_visible(False)
        ax.set_title(f"Topic {topic}", fontsize=9)
    return figure
