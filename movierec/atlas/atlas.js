// A movie is an index into `ids` and `titles`. Titles enter the page as text nodes only.
const getElement = (id) => document.getElementById(id);
const bytes = Uint8Array.from(atob(getElement("content").textContent), (char) => char.charCodeAt(0));
const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
const content = await new Response(stream).json();
const { verb, ids, titles, fanCounts, partners } = content;
const indexById = new Map(ids.map((id, movie) => [id, movie]));
const [searchBox, matchList] = [getElement("search"), getElement("matches")];
const LIST_LENGTH = 10;
const SYMBOLS = { like: "♥", dislike: "✕" };
const formatNumber = (value) => value.toLocaleString("en");
let search;

// The URL fragment is the only state: movie=ID, and any number of like=ID and dislike=ID.
const readFragment = () => new URLSearchParams(location.hash.slice(1));

function getSelected(key) {
  const movies = readFragment().getAll(key).map((id) => indexById.get(id));
  return [...new Set(movies)].filter((movie) => movie !== undefined);
}

function buildLink(movie) {
  const fragment = readFragment();
  if (movie === undefined) fragment.delete("movie");
  else fragment.set("movie", ids[movie]);
  return `#${fragment}`;
}

function toggleSelection(movie, key) {
  const fragment = readFragment();
  const wasSelected = fragment.has(key, ids[movie]);
  for (const other of Object.keys(SYMBOLS)) fragment.delete(other, ids[movie]);
  if (!wasSelected) fragment.append(key, ids[movie]);
  location.hash = fragment;
}

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function createButton(movie, key, text = "") {
  const button = createElement("button", { className: key, title: key }, `${SYMBOLS[key]} ${text}`);
  button.setAttribute("aria-label", `${key} ${titles[movie]}`);
  button.setAttribute("aria-pressed", readFragment().has(key, ids[movie]));
  // The second click of a double click would land on the movie that moved under the pointer.
  button.addEventListener("click", ({ detail }) => detail < 2 && toggleSelection(movie, key));
  return button;
}

function createRow(movie, ...description) {
  const link = createElement("a", { href: buildLink(movie), dir: "auto" }, titles[movie]);
  const text = createElement("div", {}, link, createElement("p", {}, ...description));
  const buttons = Object.keys(SYMBOLS).map((key) => createButton(movie, key));
  return createElement("li", {}, createElement("div", { className: "movie" }, text, ...buttons));
}

function describeFans(movie) {
  return `${fanCounts[movie] ? formatNumber(fanCounts[movie]) : "Fewer than five"} people ${verb} it.`;
}

function createPartnerRow([partner, count, lift, adjustedLift, isSignificant], fanCount) {
  const marker = isSignificant ? "" : createElement("mark", {}, "uncertain");
  const percent = Math.round((100 * count) / fanCount);
  const text = `${formatNumber(count)} of them (${percent}%) ${verb} it, ${formatNumber(lift)} times `
    + `the rate among everyone. Adjusted lift ${adjustedLift.toFixed(2)}.`;
  return createRow(partner, marker, text);
}

function describePartners(rows) {
  if (!rows.length) return "That is too little evidence to name a partner.";
  const uncertainCount = rows.filter((row) => !row.at(-1)).length;
  if (uncertainCount === rows.length) return "No partner is significant. These are the likeliest, but may be chance.";
  return `They also ${verb} these more often than chance explains${uncertainCount ? ", except where marked" : ""}.`;
}

function renderSection(title, summary, rows, buttons = []) {
  document.title = `${title} · Movie atlas`;
  getElement("title").textContent = title;
  getElement("summary").textContent = summary;
  getElement("buttons").replaceChildren(...buttons);
  getElement("list").replaceChildren(...rows);
}

function renderMovie(movie) {
  const rows = partners[movie].map((row) => createPartnerRow(row, fanCounts[movie]));
  const buttons = [createButton(movie, "like", "Favourite"), createButton(movie, "dislike", "Dislike")];
  renderSection(titles[movie], `${describeFans(movie)} ${describePartners(partners[movie])}`, rows, buttons);
}

function renderStart(isUnknownMovie) {
  const rows = ids.slice(0, LIST_LENGTH).map((_, movie) => createRow(movie, describeFans(movie)));
  const summary = ids.length
    ? `Search among ${formatNumber(ids.length)} movies, or start from the best known. Open one to see what its fans also ${verb}.`
    : "No movie in this data has five viewers.";
  renderSection(isUnknownMovie ? "That movie is not in this atlas" : "What do you like?", summary, rows);
}

function renderRecommendations() {
  const [likes, dislikes] = [getSelected("like"), getSelected("dislike")];
  const createChips = (movies, key) => movies.map((movie) => createElement("li", {}, createButton(movie, key, titles[movie])));
  getElement("selection").replaceChildren(...createChips(likes, "like"), ...createChips(dislikes, "dislike"));
  const rows = (likes.length ? recommend(content, likes, dislikes, LIST_LENGTH) : []).map(({ movie, reasons }) => {
    const names = new Intl.ListFormat("en").format(reasons.map((reason) => titles[reason]));
    return createRow(movie, reasons.length ? `Because you like ${names}.` : "No rule leads to it: a popular movie, close to your genres.");
  });
  getElement("recommendations").replaceChildren(...rows);
  getElement("hint").textContent = likes.length
    ? "Click one of yours to remove it. Copy the page's address to share this list."
    : "Mark favourites with ♥ and dislikes with ✕, and ten recommendations appear here.";
  document.body.classList.toggle("has-selection", likes.length > 0);
}

function renderMatches() {
  const query = searchBox.value.trim();
  const matches = query ? (search ??= createSearch(titles, LIST_LENGTH))(query) : [];
  const rows = matches.map(({ movie }) => createRow(movie, describeFans(movie)));
  const note = matches.length ? "No title matches exactly. These are similar:" : "That title is not in this atlas.";
  if (matches[0]?.isApproximate !== false) rows.unshift(createElement("li", {}, note));
  matchList.replaceChildren(...rows);
  matchList.hidden = !query;
}

function render() {
  const id = readFragment().get("movie");
  const focusedLabel = document.activeElement.getAttribute("aria-label");
  const wasSearching = Boolean(document.activeElement.closest("#matches button"));
  searchBox.value = "";
  renderMatches();
  if (indexById.has(id)) renderMovie(indexById.get(id));
  else renderStart(id !== null);
  renderRecommendations();
  getElement("home").href = buildLink();
  document.body.classList.toggle("has-movie", id !== null);
  // Rendering replaces the focused button, so the focus moves to its successor.
  const successor = [...document.querySelectorAll("button")].find((button) => button.ariaLabel === focusedLabel);
  (wasSearching ? searchBox : (successor ?? getElement("title"))).focus({ preventScroll: true });
}

addEventListener("hashchange", render);
searchBox.addEventListener("input", renderMatches);
searchBox.addEventListener("focus", () => (search ??= createSearch(titles, LIST_LENGTH)));
document.addEventListener("click", ({ target, ctrlKey, metaKey, shiftKey }) => {
  const link = target.closest("a[href^='#']");
  matchList.hidden ||= !target.closest("search");
  if (!link || ctrlKey || metaKey || shiftKey) return;
  // Scroll after the browser has stored the current position for Back.
  setTimeout(scrollTo, 0, 0, 0);
  if (link.hash === location.hash) render();
});
document.addEventListener("keydown", (event) => {
  const targets = [searchBox, ...(matchList.hidden ? [] : matchList.querySelectorAll("a"))];
  const index = targets.indexOf(event.target);
  if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/" && index !== 0) searchBox.focus();
  else if (index < 0) return;
  else if (event.key === "ArrowDown") targets[index + 1]?.focus();
  else if (event.key === "ArrowUp") targets[index - 1]?.focus();
  else if (event.key === "Enter" && index === 0) targets[1]?.click();
  else if (event.key === "Escape") render();
  else return;
  event.preventDefault();
});
render();
