"""The panel in a real JupyterLab, driven through headless Chromium.

To renew the screenshot, set MOVIEREC_SCREENSHOTS to a directory and run this file.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest

from movierec.running.execution import KERNELSPEC

playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
expect = playwright.expect

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")

TIMEOUT_SECONDS = 300  # seconds; only a failure waits this long
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
FIND_CLIPPED_ELEMENTS = """panel => [...panel.querySelectorAll("td, option, button, .mr-table")]
    .filter(part => part.scrollWidth > part.clientWidth + 1)
    .map(part => part.textContent)"""
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "apputils-extension/themes": {"adaptive-theme": True},
    "notebook-extension/tracker": {"windowingMode": "none"},
}


@pytest.fixture
def lab_url(tmp_path):
    """The address of a JupyterLab that reads and writes only under `tmp_path`."""
    for name, values in SETTINGS.items():
        path = tmp_path / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    directories = {
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "IPYTHONDIR": "ipython",
    }
    token = secrets.token_hex(16)
    environment = os.environ | {key: str(tmp_path / name) for key, name in directories.items()}
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"),
        *("--ip=127.0.0.1", "--port=0", f"--ServerApp.root_dir={tmp_path}"),
        "--ServerApp.kernel_spec_manager_class=movierec.running.workspace.LabKernelSpecManager",
        "--ServerApp.jpserver_extensions=jupyter_lsp=False",
        "--LabApp.extension_manager=readonly",
        "--LabApp.expose_app_in_browser=True",
    ]
    log = tmp_path / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            command, env=environment | {"JUPYTER_TOKEN": token}, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        # The server writes this page after the file that holds its port.
        while not list(tmp_path.glob("runtime/jpserver-*-open.html")):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        port = json.loads(next(tmp_path.glob("runtime/jpserver-*.json")).read_text())["port"]
        yield f"http://127.0.0.1:{port}/lab/tree/panel.ipynb?token={token}"
    finally:
        server.terminate()
        try:
            server.wait(60)
        except subprocess.TimeoutExpired:
            server.kill()


@pytest.fixture
def open_panel(lab_url, tmp_path):
    """Runs `mr.explore(arguments)` in a notebook, and returns the panel's element."""
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=CHROMIUM, args=FLAGS, timeout=TIMEOUT_SECONDS * 1000
        )
        page = browser.new_page(viewport={"width": 1366, "height": 1800})
        page.set_default_timeout(TIMEOUT_SECONDS * 1000)
        expect.set_options(timeout=TIMEOUT_SECONDS * 1000)

        def run_notebook(arguments):
            cells = [
                nbformat.v4.new_markdown_cell("$a^2$"),
                nbformat.v4.new_code_cell(f"import movierec as mr\nmr.explore({arguments})"),
            ]
            notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": KERNELSPEC})
            nbformat.write(notebook, tmp_path / "panel.ipynb")
            page.goto(lab_url)
            page.wait_for_function(
                """() => {
                    const kernel = window.jupyterapp?.shell.currentWidget?.sessionContext
                        ?.session?.kernel;
                    return kernel?.connectionStatus === "connected";
                }"""
            )
            # A typeset formula shows that MathJax is at work, and could spoil a title.
            expect(page.locator(".jp-MarkdownCell mjx-container").first).to_be_attached()
            page.evaluate("() => jupyterapp.commands.execute('notebook:run-all-cells')")
            assert not page.locator(".jp-OutputArea").filter(has_text="Traceback").all_inner_texts()
            panel = page.locator(".mr-explorer")
            expect(panel.locator(".mr-message")).to_contain_text("among")
            return panel

        yield run_notebook
        browser.close()


def drag_slider(panel, name, fraction):
    """Drag a slider's handle to a fraction of its track."""
    slider = panel.locator(".widget-slider").filter(has_text=name)
    slider.locator(".noUi-handle").hover()
    track, mouse = slider.locator(".noUi-base").bounding_box(), panel.page.mouse
    mouse.down()
    mouse.move(track["x"] + fraction * track["width"], track["y"] + track["height"] / 2)
    mouse.up()


def test_every_control_redraws_and_titles_stay_text(open_panel, two_cluster_directory):
    panel = open_panel(f"{str(two_cluster_directory)!r}, 'Alien'")
    message, table, network, recommendations = (
        panel.locator(f".mr-{name}") for name in ("message", "table", "network", "recommendations")
    )

    def expect_rule(title):
        expect(table).to_contain_text(title)
        expect(network.locator("img")).to_be_visible()

    def expect_no_rule():
        expect(table.locator("tr")).to_have_count(0)
        expect(network.locator("img")).to_have_count(0)

    expect_rule("Aliens (2000)")
    panel.get_by_placeholder("Search for a title").fill("$5 for")
    expect(message).to_contain_text("$5 for $10 (2000) has")
    expect(panel.get_by_role("listbox").first.locator("option")).to_have_text(["$5 for $10 (2000)"])
    expect_rule("<b>x</b> (2000)")
    expect(table).not_to_contain_text("Aliens")

    for name in "Support", "Confidence":
        drag_slider(panel, name, 1)
        expect_no_rule()
        expect(message).to_contain_text(f"Lower the {name.lower()}")
        drag_slider(panel, name, 0)
        expect_rule("<b>x</b> (2000)")

    support = panel.get_by_role("spinbutton").first
    support.fill("97.25")
    support.press("Enter")
    expect_no_rule()
    drag_slider(panel, "Support", 0)
    expect_rule("<b>x</b> (2000)")
    expect(support).to_have_value("0")

    ratings = [
        line.split(",") for line in (two_cluster_directory / "ratings.csv").read_text().split()
    ]
    raters = sum(movie == "2" for _, movie, _ in ratings)
    assert f"has {raters} fans" not in message.inner_text()
    before = table.inner_text()
    panel.get_by_label("A like is").select_option("any rating")
    expect(message).to_contain_text(f"has {raters} fans")
    expect(table).not_to_have_text(before, use_inner_text=True)

    panel.get_by_role("button", name="The paper's rules").click()
    expect(table).to_contain_text("your pick")
    expect(panel.get_by_role("spinbutton").first).to_have_value("30")
    drag_slider(panel, "Support", 0)
    drag_slider(panel, "Confidence", 0)
    expect(message).to_contain_text("Explosion")

    favourite = panel.get_by_placeholder("Search for a favourite")
    favourite.fill("$5 for")
    panel.get_by_role("button", name="Add $5 for $10").click()
    expect(recommendations).to_contain_text("<b>x</b> (2000)")
    expect(recommendations).to_contain_text("you liked $5 for $10 (2000)")
    expect(panel.locator("b, mjx-container, .mr-table i, .mr-recommendations i")).to_have_count(0)

    favourite.fill("amelie")
    panel.get_by_role("button", name="Add Amélie").click()
    expect(recommendations).to_contain_text("you liked Amélie (2000)")
    # The second click of this double click lands on Amélie, which has moved under the pointer.
    panel.locator(".mr-list button", has_text="$5 for $10").hover()
    for click_count in 1, 2:
        panel.page.mouse.down(click_count=click_count)
        panel.page.mouse.up(click_count=click_count)
        expect(panel.locator(".mr-list button")).to_have_text(["Amélie (2000)"])
    expect(recommendations).not_to_contain_text("you liked $5")
    expect(recommendations.locator("li").first).to_contain_text("Alien")

    # In JupyterLab, "x" cuts a cell and "b" adds one.
    panel.get_by_placeholder("Search for a title").fill("alien")
    expect(message).to_contain_text("Alien (2000) has")
    panel.get_by_role("listbox").first.press("ArrowDown")
    expect(message).to_contain_text("Aliens (2000) has")
    panel.get_by_role("listbox").first.press("x")
    panel.get_by_role("button", name="Significant rules").press("b")

    panel.get_by_placeholder("Search for a title").fill("lengthy")
    expect(message).to_contain_text("Lengthy")
    favourite.fill("lengthy")
    panel.get_by_role("button", name="Add A Lengthy").click()
    expect(panel.locator(".mr-list button")).to_have_count(2)
    panel.get_by_role("button", name="The paper's rules").click()
    expect(message).to_contain_text("they give")
    assert not panel.evaluate(FIND_CLIPPED_ELEMENTS)
    panel.page.set_viewport_size({"width": 700, "height": 1400})
    expect(panel.page.locator("#filebrowser")).to_be_visible()
    panel.page.wait_for_function("document.querySelector('.mr-explorer').clientWidth < 500")
    last_cell = table.locator("td").last.bounding_box()
    assert last_cell["x"] + last_cell["width"] < 700
    assert table.evaluate("table => table.scrollWidth <= table.clientWidth + 1")
    assert panel.page.locator(".jp-Cell").count() == 2


if screenshot_directory := os.environ.get("MOVIEREC_SCREENSHOTS"):

    def test_takes_screenshots(open_panel):
        panel = open_panel("'sample', 'Toy Story', liked=['Alien', 'Fargo']")
        expect(panel.locator(".mr-recommendations li")).to_have_count(10)
        panel.screenshot(path=Path(screenshot_directory) / "explorer.png")
        panel.page.emulate_media(color_scheme="dark")
        expect(panel.page.locator("body")).to_have_attribute("data-jp-theme-light", "false")
        expect(panel.page.locator("#jupyterlab-splash")).to_have_count(0)
        panel.get_by_role("button", name="The paper's rules").click()
        expect(panel.locator(".mr-message")).to_contain_text("They give")
        panel.screenshot(path=Path(screenshot_directory) / "explorer-dark.png")
        panel.get_by_placeholder("Search for a title").fill("empire strikes")
        expect(panel.locator(".mr-message")).to_contain_text("Empire")
        panel.screenshot(path=Path(screenshot_directory) / "explorer-long.png")
        panel.get_by_placeholder("Search for a title").fill("1408")
        expect(panel.locator(".mr-message")).to_contain_text("Explosion")
        panel.page.set_viewport_size({"width": 700, "height": 1700})
        panel.screenshot(path=Path(screenshot_directory) / "explorer-narrow.png")
