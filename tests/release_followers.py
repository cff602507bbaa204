"""Synthetic ratings of users who follow new releases, with an optional planted taste or order."""

import numpy as np
import pandas as pd

GENRE_COUNT = 8
START_SECONDS, TIMELINE_SECONDS = 10**9, 6 * 10**8


def generate_ratings(
    user_count=2000, movie_count=800, *, taste=1, lifetime=0.0, delay=0.05, sequels=0.0, seed=0
):
    """Return likes of movies soon after their release. Times are fractions of the timeline.

    A movie's genre is its id modulo GENRE_COUNT, and each user is `taste` times as likely to like
    one genre. With `lifetime` 0, a user rates in one session what came out about `delay` before.
    Otherwise users stay for `lifetime` on average, and watch each movie about `delay` after its
    release. A fraction `sequels` of those who like movie 0 like movie 1 within a day.
    """
    generator = np.random.default_rng(seed)
    shape = user_count, movie_count
    releases = generator.uniform(-0.1, 1, movie_count)
    releases[:2] = 0.4
    popularity = generator.lognormal(0, 0.8, movie_count)
    popularity[:2] = 3
    is_favourite = (np.arange(user_count)[:, None] - np.arange(movie_count)) % GENRE_COUNT == 0
    weights = popularity * np.where(is_favourite, taste, 1) / (1 + (taste - 1) / GENRE_COUNT)
    activity = generator.lognormal(-0.3, 0.6, (user_count, 1))
    spans = generator.exponential(lifetime, (user_count, 1))
    joined = generator.uniform(-spans, 1)
    if lifetime:
        times = releases + generator.gamma(2, delay / 2, shape)
        rates = weights * activity / 3 * ((times > joined) & (times < joined + spans))
    else:
        times = joined + generator.random(shape) * 1e-5
        weights *= np.exp((releases - joined).clip(max=0) / delay) * (releases < joined)
        rates = weights / weights.sum(axis=1, keepdims=True) * 40 * activity
    liked = generator.random(shape) < -np.expm1(-rates)
    follows = liked[:, 0] & (generator.random(user_count) < sequels)
    liked[follows, 1], times[follows, 1] = True, times[follows, 0] + 1e-4
    users, movies = np.nonzero(liked)
    seconds = (START_SECONDS + times[liked] * TIMELINE_SECONDS).astype(np.int64)
    return pd.DataFrame({"user_id": users, "movie_id": movies, "rating": 5, "timestamp": seconds})
