"""How well the content models rank movies that nobody has rated, beside genres alone.

    python -m benchmarks.cold_start --data ml-latest-small --metadata FILE [--embeddings MODEL]

Nothing here is timed. Every model may try as many settings on a validation part of the training
movies, and all break ties in the same way.
"""

import argparse
import sys
from collections.abc import Sequence

import pandas as pd

import movierec as mr
from benchmarks.tables import format_table
from movierec.evaluation import evaluate
from movierec.recommenders import Embeddings, Genres, LearnedContent
from movierec.recommenders.hybrids.ensembles import create_metadata_models

TARGET = 1.5  # times the NDCG@10 of genres alone
BASELINES = ["Genres", "LearnedContent, genres only"]


def measure(data: mr.Dataset, seeds: Sequence[int], tune: int, encoder: str | None) -> pd.DataFrame:
    """NDCG@10 by model and seed."""
    models = {
        "Genres": Genres(),
        # Genres has nothing to tune or to learn, so this baseline gets both.
        BASELINES[1]: LearnedContent(["genres"]),
        "LearnedContent, plot only": LearnedContent(["plot"]),
        # Well-known movies have fuller credits and keywords, which gives their fame away.
        "LearnedContent, plot, genres and era": LearnedContent(["plot", "genres", "era"]),
        **create_metadata_models(data),
        **({"Embeddings": Embeddings(encoder)} if encoder else {}),
    }
    runs = {seed: evaluate(data, models, split="movies", tune=tune, seed=seed) for seed in seeds}
    return pd.DataFrame({f"Seed {seed}": run.scores().mean() for seed, run in runs.items()})


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.cold_start", description=__doc__.splitlines()[0]
    )
    parser.add_argument("--data", default="ml-latest-small")
    parser.add_argument("--metadata", required=True)
    parser.add_argument("--embeddings", metavar="MODEL", help="also Embeddings, with this model")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--tune", type=int, default=4, help="settings that each model may try")
    options = parser.parse_args(arguments)
    data = mr.load(options.data, metadata=options.metadata)
    scores = measure(data, options.seeds, options.tune, options.embeddings)
    means = scores.mean(axis=1).sort_values(ascending=False)
    rows = [
        [name, *(f"{v:.3f}" for v in (*scores.loc[name], mean)), f"{mean / means['Genres']:.2f}"]
        for name, mean in means.items()
    ]
    print(format_table(["NDCG@10", *scores, "Mean", "Times Genres"], rows))
    ratio = means.drop(BASELINES).max() / means[BASELINES].max()
    verdict = "met" if ratio >= TARGET else "MISSED"
    print(
        f"\nThe best has {ratio:.2f} times the better genre baseline (target {TARGET}: {verdict})."
    )
    return int(ratio < TARGET)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except mr.MovierecError as error:
        sys.exit(str(error))
