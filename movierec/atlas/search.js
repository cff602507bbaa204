const ARTICLES = new Set(["the", "a", "an", "and"]);
// Number words and Roman numerals, so that "oceans 11" matches "Ocean's Eleven".
const NUMBERS = new Map(
  [
    "one two three four five six seven eight nine ten eleven twelve thirteen",
    "i ii iii iv v vi vii viii ix x",
  ].flatMap((names) => names.split(" ").map((name, index) => [name, `${index + 1}`])),
);
const CANDIDATE_COUNT = 400; // titles whose edit distance is computed; it bounds the latency
const MAX_LENGTH = 100; // characters of a query or title that are compared
// An edit costs 1. These rank complete titles first, then parts, then words in another order.
const SKIP_COST = 0.004;
const REORDERING_COST = 0.9;

// Split text into words without case, accents and punctuation.
function tokenize(text) {
  return text.normalize("NFKD").replace(/[\p{M}'’]/gu, "").toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
}

// Return the distinct spellings of text: literal, and with digits for numbers and no articles.
function getSpellings(text) {
  const words = tokenize(text);
  const canonical = words.filter((word) => !ARTICLES.has(word)).map((word) => NUMBERS.get(word) ?? word);
  return canonical.length && `${canonical}` !== `${words}` ? [words, canonical] : [words];
}

const rowBuffers = Array.from({ length: 3 }, () => new Float64Array(MAX_LENGTH + 1));

// Return the Damerau-Levenshtein distance from query to the closest run of words, which may end
// inside a word, plus SKIP_COST for each other character. Above maxErrors, return Infinity.
function computeDistance(query, words, maxErrors) {
  const text = words.join("").slice(0, MAX_LENGTH);
  let [previous, row, next] = rowBuffers;
  for (let j = 0, word = 0, wordStart = 0; j <= text.length; j++) {
    row[j] = SKIP_COST * j + (j !== wordStart);
    if (j === wordStart) wordStart += words[word++]?.length;
  }
  for (let i = 0; i < query.length; i++) {
    let minimum = (next[0] = i + 1);
    for (let j = 0; j < text.length; j++) {
      let cost = Math.min(row[j] + (query[i] === text[j] ? 0 : 1), row[j + 1] + 1, next[j] + 1);
      if (i && j && query[i] === text[j - 1] && query[i - 1] === text[j]) cost = Math.min(cost, previous[j - 1] + 1);
      minimum = Math.min(minimum, (next[j + 1] = cost));
    }
    if (minimum >= maxErrors + 1) return Infinity;
    [previous, row, next] = [row, next, previous];
  }
  return Math.min(...row.subarray(0, text.length + 1).map((cost, j) => cost + SKIP_COST * (text.length - j)));
}

// Whether each prefix starts a different one of words, in any order.
function hasAllPrefixes(words, prefixes) {
  const unused = [...words];
  return prefixes.every((prefix) => {
    const index = unused.findIndex((word) => word.startsWith(prefix));
    return index >= 0 && unused.splice(index, 1);
  });
}

function listBigrams(spellings) {
  const text = spellings.map((words) => `^${words.join("")}$`).join("");
  return new Set(Array.from({ length: text.length - 1 }, (_, index) => text.slice(index, index + 2)));
}

// Return a function from a query to its matches, as {movie, isApproximate}, best first.
// titles are in descending order of popularity, and movie is an index into them.
function createSearch(titles, limit) {
  const entries = titles.map((title) => {
    const [, name, year = ""] = title.match(/^(.*?)(?: \((\d{4})\))?$/s);
    // "Seven (a.k.a. Se7en)" has two names.
    const names = new Set([name, ...name.split(/\((?:a\.k\.a\. )?|\)/).filter((part) => part.trim())]);
    return { year, spellings: [...names].flatMap(getSpellings) };
  });
  const postings = new Map();
  entries.forEach(({ spellings }, movie) => {
    for (const bigram of listBigrams(spellings)) {
      (postings.get(bigram) ?? postings.set(bigram, []).get(bigram)).push(movie);
    }
  });

  function findCandidates(spellings) {
    const overlaps = new Uint8Array(titles.length);
    for (const bigram of listBigrams(spellings)) postings.get(bigram)?.forEach((movie) => overlaps[movie]++);
    // Sort by descending overlap and then by popularity, as one integer key.
    const keys = Uint32Array.from(overlaps, (overlap, movie) => (255 - overlap) * titles.length + movie).sort();
    const movies = Array.from(keys.subarray(0, CANDIDATE_COUNT), (key) => key % titles.length);
    return movies.filter((movie) => overlaps[movie]);
  }

  function computeCost(query, { year, spellings }) {
    let cost = Infinity;
    for (const queryWords of query) {
      const endsInYear = queryWords.length > 1 && queryWords.at(-1) === year;
      const text = queryWords.slice(0, endsInYear ? -1 : undefined).join("");
      const maxErrors = Math.min(4, Math.floor((text.length + 2) / 5));
      for (const words of spellings) {
        cost = Math.min(cost, computeDistance(text, words, maxErrors));
        if (hasAllPrefixes([...words, year], queryWords)) cost = Math.min(cost, REORDERING_COST);
      }
    }
    return cost;
  }

  return (text) => {
    const query = getSpellings(text.slice(0, MAX_LENGTH));
    if (!query[0].length) return [];
    const matches = findCandidates(query)
      .map((movie) => ({ movie, cost: computeCost(query, entries[movie]) }))
      .filter(({ cost }) => cost < Infinity);
    // Popularity outweighs a few skipped characters, but never an error.
    const getRank = ({ movie, cost }) => cost + (cost > 0) * 0.012 * Math.log1p(movie);
    matches.sort((a, b) => getRank(a) - getRank(b) || a.movie - b.movie);
    return matches
      .filter(({ cost }, index) => index < limit || cost === 0)
      .map(({ movie, cost }) => ({ movie, isApproximate: cost >= 1 }));
  };
}
