"""The atlas as a file, in headless Chromium."""

import shutil
from urllib.parse import urlencode

import numpy as np
import pytest

import movierec as mr
from tests.atlas.conftest import TITLES

playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
expect = playwright.expect

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")

TIMEOUT_MS = 60_000  # only a failure waits this long
SEARCH_ALL = """queries => queries.map(query => {
    const box = document.getElementById("search");
    box.value = query;
    box.dispatchEvent(new Event("input"));
    return [...document.querySelectorAll("#matches a")].map(link => link.textContent);
})"""


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        yield driver.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture(scope="module")
def atlas_paths(small_partners, sample, tmp_path_factory):
    directory = tmp_path_factory.mktemp("atlas")
    paths = {name: directory / f"{name}.html" for name in ("small", "sample")}
    small_partners.save_atlas(paths["small"])
    mr.partners(sample).save_atlas(paths["sample"])
    return paths


@pytest.fixture
def open_atlas(browser, atlas_paths):
    """Open an atlas on a phone's screen. It must raise no error and request no other file."""
    page = browser.new_page(viewport={"width": 390, "height": 700}, has_touch=True, offline=True)
    page.set_default_timeout(TIMEOUT_MS)
    expect.set_options(timeout=TIMEOUT_MS)
    errors, requests = [], set()
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda request: requests.add(request.url))

    def open_page(name, **fragment):
        page.goto(f"{atlas_paths[name].as_uri()}#{urlencode(fragment, doseq=True)}")
        expect(page.locator("h1")).not_to_be_empty()
        return page

    yield open_page
    page.close()
    assert errors == []
    assert len(requests) == 1


def test_keyboard_back_and_links_to_a_movie(open_atlas):
    page = open_atlas("small")
    title = page.locator("h1")
    page.keyboard.press("/")
    page.keyboard.type("amelie")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(title).to_have_text("Amélie (2001)")
    expect(page.locator("#list p").first).to_contain_text(
        "30 of them (100%) liked it, 2.7 times the rate among everyone."
    )
    page.locator("#list a", has_text="script").tap()
    expect(title).to_have_text(TITLES["a&b=1"])
    page.reload()
    expect(title).to_have_text(TITLES["a&b=1"])
    assert page.locator("img").count() == 0
    page.go_back()
    expect(title).to_have_text("Amélie (2001)")
    page.goto(page.url.partition("#")[0] + "#movie=%zz&like=unknown")
    expect(title).to_have_text("That movie is not in this atlas")


def test_search_finds_any_script_and_reports_a_missing_title(open_atlas):
    page = open_atlas("small")
    queries = {"e.t.": "m4", "神隠し": "m5", "map voyage 2": "m6", "lenghty": "m6"}
    results = page.evaluate(SEARCH_ALL, list(queries))
    assert [titles[0] for titles in results] == [TITLES[movie] for movie in queries.values()]
    box = page.get_by_role("searchbox")
    box.press("Enter")
    expect(page.locator("#list a")).to_have_count(2)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    box.fill("secret")
    expect(page.locator("#matches")).to_have_text("That title is not in this atlas.")
    box.fill("loner")
    box.press("Enter")
    expect(page.locator("#summary")).to_contain_text("too little evidence")


def test_search_tolerates_common_misspellings_and_lists_namesakes(open_atlas):
    expected = {
        "shindler": "Schindler's List",
        "casablank": "Casablanca",
        "raiders of the lost arc": "Raiders of the Lost Ark",
        "teh matrix": "The Matrix (1999)",
        "thelma and louise": "Thelma & Louise",
        "the titanic": "Titanic (1997)",
        "jurrasic park": "Jurassic Park (1993)",
        "oceans 11": "Ocean's Eleven (2001)",
    }
    *results, hamlets = open_atlas("sample").evaluate(SEARCH_ALL, [*expected, "hamlet"])
    for titles, prefix in zip(results, expected.values(), strict=True):
        assert titles[0].startswith(prefix)
    assert {f"Hamlet ({year})" for year in (1948, 1990, 1996, 2000)} <= set(hamlets)


def misspell(title, rng):
    """Apply one random edit, or two to a title of over 12 characters."""
    text = title.partition(" (")[0].lower()
    for _ in range(1 + (len(text) > 12)):
        index, letter = rng.integers(len(text)), chr(rng.integers(97, 123))
        pair = text[index : index + 2]
        edit = [pair[1:], letter + pair, letter + pair[1:], pair[::-1]][rng.integers(4)]
        text = text[:index] + edit + text[index + 2 :]
    return text


def test_search_ranks_95_percent_of_misspellings_in_the_top_three(open_atlas, sample):
    rng = np.random.default_rng(0)
    counts = sample.ratings["movie_id"].value_counts()
    titles = sample.titles(rng.choice(counts.index[counts >= 5], 400).tolist())
    results = open_atlas("sample").evaluate(SEARCH_ALL, [misspell(title, rng) for title in titles])
    hits = [title in matches[:3] for title, matches in zip(titles, results, strict=True)]
    assert np.mean(hits) >= 0.95


def test_lists_equal_those_of_python(open_atlas, sample):
    model, rng = mr.recommenders.SparseRules().fit(sample), np.random.default_rng(0)
    counts = sample.ratings["movie_id"].value_counts()
    for trial in range(40):
        pool = counts.index[counts >= (5 if trial % 2 else 60)]
        movies = rng.choice(pool, rng.integers(1, 7), replace=False).tolist()
        liked, disliked = movies[:3], movies[3:]
        expected = model.recommend(liked, rated=dict.fromkeys(disliked, 0.5))["title"].tolist()
        page = open_atlas("sample", like=liked, dislike=disliked)
        expect(page.locator("#recommendations a")).to_have_text(expected)
        assert len(expected) == 10


def test_buttons_edit_a_selection_that_survives_a_reload(open_atlas):
    page = open_atlas("sample")
    page.get_by_role("searchbox").fill("alien 1979")
    page.locator("#matches .like").first.tap()
    first = page.locator("#recommendations li").first
    expect(first).to_contain_text("Aliens (1986)Because you like Alien (1979).")
    first.locator(".dislike").tap()
    expect(first).not_to_contain_text("Aliens")
    page.reload()
    expect(page.locator("#selection button")).to_have_text(["♥ Alien (1979)", "✕ Aliens (1986)"])
    page.locator("#selection button").first.dblclick(delay=100)
    expect(page.locator("#selection button")).to_have_text(["✕ Aliens (1986)"])


def test_uncertain_partners_are_marked(open_atlas, sample):
    table = mr.partners(sample).to_frame(include_uncertain=True)
    groundhog_day = sample.find("Groundhog Day")
    rows = table[table["movie_id"] == groundhog_day]
    page = open_atlas("sample", movie=groundhog_day)
    expect(page.locator("#list a")).to_have_text(rows["partner_title"].tolist())
    assert page.locator("#list mark").count() == (~rows["significant"]).sum() > 0
