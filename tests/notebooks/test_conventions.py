"""What every notebook in notebooks/ must satisfy, for nbval and papermill to be trusted."""

import ast
import json
import re
import tomllib

import pytest

from movierec.io.paths import get_bundled_path
from movierec.running.notebooks import list_notebooks
from movierec.running.refresh import normalize_notebook

pytestmark = pytest.mark.parametrize(
    "notebook", list_notebooks(), ids=lambda notebook: notebook.name
)

# The library does the timing, so a timing shows in a cell's output and not in its code.
TIMING = re.compile(r"(\b|_)seconds\b|\d (s|ms|µs)\b")
# Their results differ between machines in the last digits, and so in their rankings.
TRAINED_MODELS = re.compile(r"\b(\w*ALS|BPR|SVD\w*|LDA|LatentDirichlet\w+|NMF|LightFM|Neural\w*)\(")


def get_code_cells(notebook):
    return [cell for cell in notebook.content.cells if cell.cell_type == "code"]


def get_compared_cells(notebook):
    ignored = notebook.get_tagged_cells("nbval-ignore-output")
    return [cell for cell in get_code_cells(notebook) if cell not in ignored]


def get_output_texts(cell):
    """What nbval compares, less the placeholders of figures."""
    output_text = (
        out.get("text") or out.get("data", {}).get("text/plain", "") for out in cell.outputs
    )
    return [text for text in output_text if text and not text.startswith("<Figure")]


def has_figure(cell):
    return any(
        mime_type.startswith("image/") for out in cell.outputs for mime_type in out.get("data", {})
    )


def test_first_cell_has_a_title_and_a_question(notebook):
    assert notebook.content.cells[0].source.startswith("# ")
    assert notebook.header[1]
    assert "?" in notebook.title + notebook.header[1]


def test_has_one_parameters_cell_of_literals(notebook):
    assert len(notebook.get_tagged_cells("parameters")) == 1
    assert not notebook.get_tagged_cells("injected-parameters")
    assert notebook.defaults["data"] == "sample"
    assert notebook.defaults.get("metadata") is None


def test_declares_only_known_settings(notebook):
    assert set(notebook.settings) <= {"requires", "extra", "report", "alone"}
    assert ("requires" in notebook.settings) >= ("extra" in notebook.settings)
    if extra := notebook.settings.get("extra"):
        project = tomllib.loads(get_bundled_path("pyproject.toml").read_text("utf-8"))["project"]
        assert set(extra.split(",")) <= set(project["optional-dependencies"])


def test_stores_a_complete_run_for_nbval(notebook):
    cells = get_code_cells(notebook)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert not notebook.get_tagged_cells("nbval-skip")
    assert any(
        re.search(r"\d", text)
        for cell in get_compared_cells(notebook)
        for text in get_output_texts(cell)
    )
    for output in (output for cell in cells for output in cell.outputs):
        assert output.output_type != "error"
        assert output.get("name") != "stderr", output.text


def test_shows_numbers_beside_each_figure(notebook):
    cells = get_code_cells(notebook)
    for index, cell in enumerate(cells):
        if has_figure(cell):
            neighbours = cells[max(index - 1, 0) : index + 2]
            assert any(
                re.search(r"\d", text)
                for neighbour in neighbours
                for text in get_output_texts(neighbour)
            ), cell.source


def test_compares_only_reproducible_output(notebook):
    for cell in get_compared_cells(notebook):
        output_text = "\n".join(get_output_texts(cell))
        assert not re.search(r"\d\.\d{7}| at 0x", output_text), (
            f"round or hide this:\n{output_text}"
        )
        assert not TIMING.search(output_text), (
            f"tag this timing nbval-ignore-output:\n{output_text}"
        )
        assert not (output_text and TRAINED_MODELS.search(cell.source)), cell.source


def test_timing_pattern_matches_the_timed_notebook(notebook):
    output_text = "\n".join(
        text for cell in get_code_cells(notebook) for text in get_output_texts(cell)
    )
    assert TIMING.search(output_text) or not notebook.settings.get("alone")


def test_no_cell_ends_with_a_semicolon(notebook):
    assert [
        cell.source for cell in get_code_cells(notebook) if cell.source.rstrip().endswith(";")
    ] == []


def test_cells_are_short_and_define_no_classes(notebook):
    for cell in get_code_cells(notebook):
        assert len(cell.source.splitlines()) <= 25, cell.source
        assert not any(isinstance(node, ast.ClassDef) for node in ast.walk(ast.parse(cell.source)))


def test_contains_no_timestamps_or_local_paths(notebook):
    normalized = normalize_notebook(notebook.content)
    assert normalized.metadata == notebook.content.metadata, "run `make notebooks`"
    for expected, cell in zip(normalized.cells, notebook.content.cells, strict=True):
        assert cell.metadata == expected.metadata, "run `make notebooks`"
    output_text = json.dumps(
        [[cell.source, *get_output_texts(cell)] for cell in get_code_cells(notebook)]
    )
    assert not re.search(
        r"(?<![\w.])/(home|Users|root|tmp)/|(PROJECT|ENVIRONMENT|TEMPORARY)/", output_text
    )


def test_tags_its_answer_and_documents_every_parameter(notebook):
    assert any(cell.cell_type == "code" for cell in notebook.get_tagged_cells("answer"))
    assert notebook.defaults["reading"] == {}
    [parameters] = notebook.get_tagged_cells("parameters")
    assert [line for line in parameters.source.splitlines() if "  # " not in line] == []


def test_parses_the_parameters_that_papermill_passes_as_strings(notebook):
    assert "parse_parameters(globals())" in get_code_cells(notebook)[1].source
