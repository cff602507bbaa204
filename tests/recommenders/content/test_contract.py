import pytest

from movierec.recommenders import Credits, Embeddings, LearnedContent, Plot
from movierec.text.embeddings import SMALL_MODEL
from tests.recommenders.contract import Contract, build_planted_data_with_text


class WithText(Contract):
    @pytest.fixture(scope="class")
    @classmethod
    def data(cls):
        return build_planted_data_with_text()


class TestPlot(WithText):
    model = Plot()


class TestPlotWithoutMetadata(Contract):
    model = Plot()


class TestCredits(WithText):
    model = Credits()


class TestLearnedContent(WithText):
    model = LearnedContent()


class TestEmbeddings(WithText):
    model = Embeddings(SMALL_MODEL)

    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def embedding_cache(cls, tmp_path_factory):
        pytest.importorskip("sentence_transformers")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("MOVIEREC_CACHE", str(tmp_path_factory.mktemp("cache")))
            yield
