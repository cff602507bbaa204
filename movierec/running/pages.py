"""Executed notebooks as HTML pages, with no code, scripts or network requests.

nbconvert is not used: it renders formulas with a remote script, and does not escape the tags in
computed Markdown.
"""

import base64
import os
import re
from collections.abc import Callable, Collection
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

import jinja2
import mistune
from latex2mathml.converter import convert as convert_to_mathml
from markupsafe import Markup

from movierec.io.figure_formats import SVG
from movierec.running.execution import WIDGET_VIEW, Job, JobResult, get_static_outputs
from movierec.running.parameters import PATH_PARAMETERS
from movierec.running.path_redaction import PathRedactor

# The groups are the path without its fragment, and the text.
_RELATIVE_LINK = re.compile(r'<a href="([^":#]+)(?:#[^"]*)?"(?: title="[^"]*")?>(.*?)</a>', re.S)

_renderer = mistune.HTMLRenderer(escape=False)
_markdown = mistune.create_markdown(renderer=_renderer, plugins=["table", "math"])
_renderer.register("inline_math", lambda _, latex: convert_to_mathml(latex))
_renderer.register("block_math", lambda _, latex: convert_to_mathml(latex, display="block"))

_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("movierec.running"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)
_environment.filters |= {
    "markdown": lambda text: Markup(_markdown(text)),
    # Markdown that a cell computes may quote a user's titles, so its tags are escaped.
    "escaped_markdown": mistune.create_markdown(escape=True, plugins=["table"]),
    "strip_ansi": partial(re.sub, r"\x1b\[[0-9;]*[A-Za-z]", ""),
    "strip_directories": partial(re.sub, r"(?m)^File .*[/\\]", "File "),
}


def render_template(template: str, targets: Collection[str] = (), **context: Any) -> str:
    """Render a page whose relative links all resolve.

    `targets` are the names of the files beside the page. A link to a notebook points to its page,
    and a link to any other file becomes plain text.
    """

    def resolve_link(link: re.Match[str]) -> str:
        name = re.sub(r"\.ipynb$", ".html", unquote(link[1]).removeprefix("./"))
        return f'<a href="{quote(name)}">{link[2]}</a>' if name in targets else link[2]

    html = _environment.get_template(template).render(
        targets=targets, extract_image=_extract_image, widget_view=WIDGET_VIEW, **context
    )
    return _RELATIVE_LINK.sub(resolve_link, html)


def build_page(result: JobResult) -> dict[str, Any]:
    """Return the templates' variable `page`, without warnings and local directories."""
    redact_paths = PathRedactor(result.job.paths).redact_paths
    cells = []
    for cell in result.executed.cells:
        outputs = get_static_outputs(cell)
        # Warnings are omitted, and so is the exception that `stop` raises.
        visible = [
            redact_paths(output)
            for output in outputs
            if output.get("name") != "stderr" and (result.error or "traceback" not in output)
        ]
        is_answer = "answer" in cell.metadata.get("tags", []) and not result.error
        cells.append({**cell, "outputs": visible, "is_answer": is_answer})
        if any("traceback" in output for output in outputs):
            break
    if first := next((cell for cell in cells if cell["cell_type"] == "markdown"), None):
        first["source"] = result.job.notebook.header[2]  # the template renders the other parts
    answer_cells = [cell for cell in cells if cell["is_answer"]]
    paragraphs = (_extract_paragraph(output) for cell in answer_cells for output in cell["outputs"])
    images = (_extract_image(output) for cell in cells for output in cell["outputs"])
    return {
        "notebook": result.job.notebook,
        "error": redact_paths(result.error),
        "no_answer": redact_paths(result.no_answer),
        "answer": answer_cells,
        "quote": next(filter(None, paragraphs), ""),
        "settings": _list_settings(result.job, redact_paths),
        "body": [cell for cell in cells if not cell["is_answer"]],
        "thumbnail": next(filter(None, images), None),
    }


def _extract_paragraph(output: dict[str, Any]) -> str:
    """Return the text of an output of `say` or `print`, and "" for any other output."""
    html = output.get("data", {}).get("text/html", "")
    is_paragraph = "<p>" in html and "<table" not in html
    return str(output["data"].get("text/plain", "") if is_paragraph else output.get("text", ""))


def _extract_image(output: dict[str, Any]) -> dict[str, Any] | None:
    """Return the attributes of an output's `img`, in which an SVG can run no script."""
    for mime_type in (SVG, "image/png", "image/jpeg"):
        if content := output.get("data", {}).get(mime_type):
            encoded = base64.b64encode(content.encode()).decode() if mime_type == SVG else content
            metadata = output["metadata"].get(mime_type, {})
            return {
                "src": f"data:{mime_type};base64,{encoded.strip()}",
                "alt": metadata.get("alt", "Figure"),
                "width": metadata.get("width"),
            }
    return None


def _list_settings(job: Job, redact_paths: Callable[[str], str]) -> list[dict[str, Any]]:
    """Return the parameters as used, with one entry per reading option and paths as file names."""
    values = job.values
    reading = values.pop("reading", None) or {}
    entries = [
        (name, values[name], comment, name in job.parameters)
        for name, _, comment in job.notebook.declarations
        if name in values
    ] + [(name, value, "how the file was read", True) for name, value in reading.items()]
    file_names = {
        path: os.path.basename(os.path.abspath(path)) for path in job.paths if os.path.exists(path)
    }
    settings = []
    for name, value, comment, is_given in entries:
        if is_given or not (value in ([], {}) or (name in PATH_PARAMETERS and value is None)):
            texts = map(str, value if isinstance(value, list) else [value])
            text = redact_paths(", ".join(file_names.get(text, text) for text in texts))
            settings.append({"name": name, "value": text, "comment": comment, "is_given": is_given})
    return settings
