"""Synthetic viewing logs with a known structure."""

from functools import cache

import numpy as np
import pandas as pd

import movierec as mr

DAY = 86_400


def make_ratings(rows):
    return pd.DataFrame(rows, columns=["user_id", "movie_id", "timestamp"]).assign(rating=5.0)


@cache
def make_chain_log():
    """Each user watches eight consecutive ones of 60 movies, one a day."""
    generator = np.random.default_rng(0)
    starts, days = generator.integers(0, 60, 400), generator.integers(12_000, 12_100, 400)
    rows = [(u, (starts[u] + s) % 60, (days[u] + s) * DAY) for u, s in np.ndindex(400, 8)]
    return mr.load(make_ratings(rows))


@cache
def make_release_log(cluster_count=1):
    """A movie is released every third day, and watched for some weeks by one cluster of users."""
    generator = np.random.default_rng(0)
    days = generator.uniform(60, 600, 12_000)
    movies = ((days - generator.exponential(12, len(days))) // 3).astype(int)
    clusters = movies % cluster_count
    users = generator.integers(0, 600 // cluster_count, len(days)) * cluster_count + clusters
    rows = zip(users, movies, 10**9 + (days * DAY).astype(int), strict=True)
    return mr.load(make_ratings(list(rows)).drop(columns="rating"))


@cache
def make_evening_log(seed=0):
    """Users watch one movie at a time, in trilogies within their genre.

    They continue a trilogy three times in four. Half of the users join by rating 20 movies
    of their genre in one session, in random order.
    """
    generator, rows = np.random.default_rng(seed), []
    popularity = 1 / np.arange(5, 65)
    for user in range(600):
        offset, time = 60 * (user % 5), 10**9 + int(generator.uniform(0, 200) * DAY)
        watched = generator.choice(60, 20 * (user % 2), False, popularity / popularity.sum())
        rows += [(user, offset + movie, time + step) for step, movie in enumerate(watched)]
        watched, movie = set(watched), 2
        for _ in range(12):
            movie += 1
            if movie % 3 == 0 or movie in watched or generator.random() < 0.25:
                weights = popularity * [index not in watched for index in range(60)]
                movie = generator.choice(60, p=weights / weights.sum())
            time += int(generator.uniform(1, 14) * DAY)
            watched.add(movie)
            rows.append((user, offset + movie, time))
    return mr.load(make_ratings(rows).drop(columns="rating"))
