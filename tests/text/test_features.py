import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

from movierec.text.features import (
    TermVectorizer,
    build_content_table,
    list_eras,
    stem_phrase,
    tokenize_text,
)


def test_tfidf_weights_match_scikit_learn(sample):
    texts = build_content_table(sample)["text"][:400]
    expected = TfidfVectorizer(analyzer=tokenize_text, min_df=2).fit(texts)
    actual = TermVectorizer(map(tokenize_text, texts))
    order = np.argsort(actual.names)
    assert sorted(actual.names) == expected.get_feature_names_out().tolist()
    assert np.allclose(actual.matrix.toarray()[:, order], expected.transform(texts).toarray())
    new = "A comedy of love, love and zzzz"
    assert np.allclose(
        actual.transform([tokenize_text(new)]).toarray()[:, order],
        expected.transform([new]).toarray(),
    )


def test_inflections_merge_and_singleton_terms_are_dropped():
    terms = TermVectorizer([["Dogs", "dog"], ["dog", "cat"], []], stem_phrase, idf=False)
    assert terms.names == ["dog"]
    assert terms.matrix.toarray().tolist() == [[1], [1], [0]]


def test_empty_vocabulary_gives_zero_columns():
    terms = TermVectorizer([[], []])
    assert terms.matrix.shape == (2, 0)
    assert terms.transform([["new"]]).shape == (1, 0)


def test_closer_years_share_more_eras():
    assert [len({*list_eras(1990)} & {*list_eras(year)}) for year in (1990, 1991, 1994, 1995)] == [
        5,
        4,
        1,
        0,
    ]
    assert list_eras(pd.NA) == list_eras(None) == []


def test_tags_replace_missing_keywords(sample):
    assert build_content_table(sample)["keywords"].map(bool).sum() == 689
