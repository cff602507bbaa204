"""Produce users' final lists, reranked for novelty and diversity."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from movierec.core.parallel import map_in_threads
from movierec.recommenders.histories import Histories
from movierec.recommenders.model import Model
from movierec.recommenders.ranking import (
    RankedLists,
    concatenate_lists,
    rank_by_model,
    rank_with_fallback,
    split_blocks,
)

NOVELTY_PRIOR = 10  # pseudo-likes, so that movies with one or two likes do not dominate
PARTNER_COUNT = 100  # ranks at which one movie's list still gives an affinity
HALF_AFFINITY_RANK = 5  # the affinity halves over this many ranks below the first
DIVERSITY_SCALE = 2.0  # at diversity=1, a duplicate of a listed movie loses a factor of e**2


def rank_users(model: Model, users: Histories) -> RankedLists:
    """Return the reranked lists of any number of `users`, computed in blocks of bounded memory."""
    # Scoring holds two matrices at once. Models that pad lists are sparse and hold none.
    blocks = split_blocks(len(users), 0 if model.pads_lists else 2 * users.n_movies)
    is_shared = users.request.diversity and len(blocks) > 1
    affinities = compute_affinities(model, np.arange(users.n_movies)) if is_shared else None

    def rank_block(rows: np.ndarray) -> RankedLists:
        block = users.take(rows)
        lists = rerank(model, block, rank_with_fallback(model, block), affinities)
        return lists._replace(users=rows[lists.users])

    map_blocks: Any = map_in_threads if model.scores_in_threads else map
    return concatenate_lists(map_blocks(rank_block, blocks))


def rerank(
    model: Model, users: Histories, pool: RankedLists, affinities: csr_array | None = None
) -> RankedLists:
    """Apply the request's novelty and diversity to each user's `pool`. Scores are unchanged.

    `affinities` is a result of `compute_affinities` that several blocks of users share.
    """
    request, n = users.request, users.request.reranked_length
    if not (n and pool.users.size):
        return pool
    likes, selected = users.likes, []
    if request.diversity and affinities is None:
        affinities = compute_affinities(model, np.union1d(pool.movies, likes.indices))
    for user, span in pool.iter_spans():
        movies, scores = pool.movies[span], pool.scores[span].astype(float)
        relevance = scores - (model.floor if np.isfinite(model.floor) else scores.min())
        utility = np.log(np.maximum(relevance, 1e-30))
        utility -= request.novelty * np.log(model.like_counts[movies] + NOVELTY_PRIOR)
        if affinities is None:
            order = np.argsort(-utility, kind="stable")[:n]
        else:
            overlaps = compute_overlaps(affinities, likes[[user]].indices, movies)
            order = select_greedily(utility, DIVERSITY_SCALE * request.diversity * overlaps, n)
        selected.append(span.start + order)
    ranks = np.concatenate([np.arange(1, len(rows) + 1) for rows in selected])
    return pool.take(np.concatenate(selected))._replace(ranks=ranks)


def compute_affinities(model: Model, movies: np.ndarray) -> csr_array:
    """Return movies by movies: how high each of `movies`, as a user's only like, ranks another.

    Ranks make the values comparable across models, and need no training ratings.
    """
    size, parts = len(model.movie_index), []
    for rows in split_blocks(len(movies), 2 * size):
        lists = rank_by_model(model, Histories.from_single_likes(movies[rows], size, PARTNER_COUNT))
        parts.append(lists._replace(users=movies[rows[lists.users]]))
    lists = concatenate_lists(parts)
    values = np.float32(HALF_AFFINITY_RANK / (HALF_AFFINITY_RANK + lists.ranks - 1))
    return csr_array((values, (lists.users, lists.movies)), shape=(size, size))


def compute_overlaps(affinities: csr_array, liked: np.ndarray, movies: np.ndarray) -> np.ndarray:
    """Return the redundancy, from 0 to 1, of each pair of candidate `movies`.

    Half is the pair's affinity, which is high within a series. Half is the cosine between their
    affinities from the `liked` movies, which is high if the same favourite proposes both.
    """
    mutual = affinities[movies][:, movies].toarray()
    sources = affinities[liked][:, movies].toarray() + np.float32(1e-4)  # no column is zero
    sources /= np.linalg.norm(sources, axis=0)
    return (np.maximum(mutual, mutual.T) + sources.T @ sources) / 2


def select_greedily(utility: np.ndarray, penalties: np.ndarray, n: int) -> np.ndarray:
    """Select `n` indices by `utility`, subtracting each selection's row of `penalties`."""
    order = np.empty(min(n, len(utility)), np.intp)
    for rank in range(len(order)):
        order[rank] = best = np.argmax(utility)
        utility = utility - penalties[best]
        utility[best] = -np.inf
    return order
