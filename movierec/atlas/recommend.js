const MAX_REASONS = 2;

// Return the list of SparseRules.recommend as {movie, reasons}, from the model's rules in `content`.
function recommend(content, likes, dislikes, n) {
  const { rules, fanCounts, dislikeStrength } = content;
  const [likeScores, dislikeScores] = [likes, dislikes].map((movies) => {
    const scores = new Float64Array(rules.length);
    for (const [consequent, weight] of movies.flatMap((movie) => rules[movie])) scores[consequent] += weight;
    return scores;
  });
  const excluded = new Set([...likes, ...dislikes]);
  // Movies are in descending order of likes, so a stable sort breaks ties as Python does.
  const selectTop = (scores) =>
    [...scores.keys()].filter((movie) => scores[movie] > 0 && !excluded.has(movie))
      .sort((a, b) => scores[b] - scores[a]).slice(0, n);

  const movies = selectTop(likeScores.map((score, movie) => score + dislikeStrength * dislikeScores[movie]));
  if (movies.length < n) {
    // As in Python, popular movies fill the list, except those that a matching rule has scored.
    const hasRules = likes.some((movie) => rules[movie].length);
    likeScores.forEach((score, movie) => hasRules && (score || dislikeScores[movie]) && excluded.add(movie));
    const scores = computeGenreCosines(content.genres, likes).map((cosine, movie) => {
      const penalty = Math.exp(content.dislikeExponent * dislikeStrength * dislikeScores[movie]);
      return fanCounts[movie] * (cosine ** 3 + content.otherGenreWeight) * penalty;
    });
    movies.push(...selectTop(scores));
  }
  return movies.slice(0, n).map((movie) => {
    const getWeight = (liked) => rules[liked].find(([consequent]) => consequent === movie)?.[1] ?? 0;
    const reasons = likes.filter(getWeight).sort((a, b) => getWeight(b) - getWeight(a));
    return { movie, reasons: reasons.slice(0, MAX_REASONS) };
  });
}

// Return each movie's cosine with the sum of the unit genre vectors of `likes`.
function computeGenreCosines(genres, likes) {
  const taste = new Map();
  for (const indices of likes.map((movie) => genres[movie])) {
    for (const index of indices) taste.set(index, (taste.get(index) ?? 0) + indices.length ** -0.5);
  }
  const norm = Math.hypot(...taste.values());
  return genres.map((indices) => {
    const product = indices.reduce((sum, index) => sum + (taste.get(index) ?? 0), 0);
    return product && product / norm / Math.sqrt(indices.length);
  });
}
