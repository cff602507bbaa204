"""SASRec (Kang and McAuley, 2018): a transformer that predicts the next like."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from movierec.data.dataset import Dataset
from movierec.recommenders.histories import Histories
from movierec.recommenders.model import Count, Fraction, Positive
from movierec.recommenders.neural.training import EpochRecommender
from movierec.recommenders.next_rules.training import mark_last_entries
from movierec.recommenders.requirements import import_dependency

BATCH_SIZE = 32  # windows; small data needs many steps per epoch
NEGATIVE_COUNT = 1_024  # sampled movies per step; bounds the cost of the softmax


class SASRec(EpochRecommender):
    """Self-attention over a user's latest ratings, each marked as a like or not.

    The loss is a sampled softmax, where the paper has one negative for each target. Early stopping
    uses each user's last three training ratings, so it never sees a split's test part.

    Parameters
    ----------
    factors, layers
        The size of the transformer, which has one head.
    length
        The number of ratings that it reads. The default is the paper's for MovieLens.
    ahead
        A target is drawn from this many next likes. The paper's task has 1.
    dropout, learning_rate
        The dropout rate, and Adam's learning rate.
    epochs, patience, max_ratings, seed
        Control training; see `EpochRecommender`.
    """

    factors: Count = 64
    layers: Count = 2
    length: Count = 200
    ahead: Count = 1
    dropout: Fraction = 0.2
    learning_rate: Positive = 0.003
    epochs: Count | None = 60

    needs = "torch", "torch>=2.16", "neural"
    monitored = "validation_ndcg", 1
    param_grid: ClassVar = {"dropout": [0.2, 0.5], "ahead": [1, 3], "layers": [1, 2]}

    def learn(self, data: Dataset) -> None:
        # A random order of movies breaks ties alike for one user and for a batch.
        self._tie_breaks = np.random.default_rng(self.seed).permutation(self.train.n_movies)
        with import_dependency(self).random.fork_rng([]), self.limit_torch_threads():
            self.run_epochs(self.sample_users())

    def mark_validation(self, users: Histories) -> np.ndarray:
        return mark_last_entries(users, self.seed)

    def iter_epochs(self, users: Histories) -> Iterator[object]:
        torch = import_dependency(self)
        torch.manual_seed(self.seed)
        generator = np.random.default_rng(self.seed)
        self._network = self._build_network(users.n_movies)
        self._rated = users.counts > 0
        rated = np.flatnonzero(self._rated)
        optimiser = torch.optim.Adam(
            self._network.parameters(), self.learning_rate, (0.9, 0.98), fused=True
        )

        while True:
            self._network.train()
            order = users.argsort_by_time(int(generator.integers(2**31)))
            targets = self._sample_targets(users, order, generator)
            for starts, ends in self._sample_batches(users, generator):
                positions, valid_mask = _pad_windows(starts, ends)
                target_mask = valid_mask & (targets[positions] >= 0)
                if target_mask.any():
                    states = self._encode_windows(users, order[positions])[
                        torch.from_numpy(target_mask)
                    ]
                    negatives = generator.choice(
                        rated, min(NEGATIVE_COUNT, len(rated)), replace=False
                    )
                    optimiser.zero_grad()
                    self._compute_loss(
                        states, targets[positions][target_mask], negatives
                    ).backward()
                    optimiser.step()
            yield None

    def validate_epoch(self, train: Histories, validation: Histories) -> dict[str, float]:
        return {"validation_ndcg": self.validate_lists(self.score, train, validation).ndcg}

    def score(self, users: Histories) -> np.ndarray:
        users = users.filter_entries(users.has_opinion & self._rated[users.movies])
        scores = np.full((len(users), users.n_movies), np.nan, np.float32)
        rows = np.flatnonzero(users.sizes)
        if rows.size:
            order = np.lexsort((self._tie_breaks[users.movies], users.days, users.user_indices))
            ends = users.indptr[rows + 1]
            positions, valid_mask = _pad_windows(
                np.maximum(users.indptr[rows], ends - self.length), ends
            )
            self._network.eval()
            with import_dependency(self).no_grad():
                states = self._encode_windows(users, order[positions]).numpy()
            latest = states[np.arange(len(rows)), valid_mask.sum(axis=1) - 1]
            scores[rows] = latest @ self._network["movies"].weight.detach().numpy().T
            scores[:, ~self._rated] = np.nan
        return scores

    def _build_network(self, n_movies: int) -> Any:
        nn = import_dependency(self).nn
        sizes = {"movies": n_movies, "likes": 2, "positions": self.length}
        tables = {name: nn.Embedding(size, self.factors) for name, size in sizes.items()}
        for table in tables.values():
            nn.init.normal_(table.weight, std=0.02)
        layer = nn.TransformerEncoderLayer(
            self.factors, 1, self.factors, self.dropout, batch_first=True, norm_first=True
        )
        encoder = nn.TransformerEncoder(layer, self.layers, nn.LayerNorm(self.factors), False)
        return nn.ModuleDict(tables | {"dropout": nn.Dropout(self.dropout), "encoder": encoder})

    def _encode_windows(self, users: Histories, entries: np.ndarray) -> Any:
        """Return a state vector for each prefix of each row of `entries`."""
        torch, network, width = import_dependency(self), self._network, entries.shape[1]
        movies = network["movies"](torch.from_numpy(users.movies[entries]).long())
        likes = network["likes"](torch.from_numpy(users.liked[entries]).long())
        states = movies * self.factors**0.5 + likes + network["positions"].weight[:width]
        causal_mask = torch.nn.Transformer.generate_square_subsequent_mask(width)
        return network["encoder"](network["dropout"](states), causal_mask, is_causal=True)

    def _compute_loss(self, states: Any, targets: np.ndarray, negatives: np.ndarray) -> Any:
        torch, vectors = import_dependency(self), self._network["movies"]
        positive_ids, negative_ids = torch.from_numpy(targets).long(), torch.from_numpy(negatives)
        positive_logits = (states * vectors(positive_ids)).sum(dim=1, keepdim=True)
        negative_logits = (states @ vectors(negative_ids).T).masked_fill(
            positive_ids[:, None] == negative_ids, -torch.inf
        )
        return -torch.cat([positive_logits, negative_logits], dim=1).log_softmax(dim=1)[:, 0].mean()

    def _sample_targets(
        self, users: Histories, order: np.ndarray, generator: np.random.Generator
    ) -> np.ndarray:
        """Draw, for each position in `order`, one of the user's next likes, or else -1."""
        liked = users.liked[order]
        cumulative_likes = np.cumsum(liked)
        remaining = cumulative_likes[users.indptr[1:][users.user_indices] - 1] - cumulative_likes
        chosen = cumulative_likes + generator.integers(np.clip(remaining, 1, self.ahead))
        return np.where(
            remaining > 0, np.append(users.movies[order][liked], -1).take(chosen, mode="clip"), -1
        )

    def _sample_batches(self, users: Histories, generator: np.random.Generator) -> list[np.ndarray]:
        """Cut all histories into randomly shifted windows; return each batch's bounds."""
        shifts = generator.integers(self.length, size=len(users)) * (users.sizes > self.length)
        positions = np.arange(len(users.movies)) - users.indptr[users.user_indices]
        starts = np.flatnonzero(
            (positions == 0) | (positions % self.length == shifts[users.user_indices])
        )
        windows = generator.permutation(np.column_stack([starts, [*starts[1:], len(positions)]]))
        # Batching windows of similar length minimises padding.
        windows = windows[np.argsort(windows[:, 1] - windows[:, 0], kind="stable")]
        offsets = generator.permutation(range(0, len(windows), BATCH_SIZE))
        return [windows[offset : offset + BATCH_SIZE].T for offset in offsets]


def _pad_windows(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each window's positions, right-padded, and the mask of the unpadded ones."""
    positions = starts[:, None] + np.arange((ends - starts).max())
    return np.minimum(positions, ends[:, None] - 1), positions < ends[:, None]
