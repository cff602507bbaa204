"""Layout and drawing of a small directed graph with text labels.

Force-directed layouts treat nodes as points, so labels overlap. Here each node occupies a cell of a
staggered grid, and a local search swaps cells to minimize edge lengths and crossings.
"""

import math

import networkx as nx
import numpy as np
import seaborn as sns
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patches import FancyArrowPatch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from movierec.plots.style import (
    COLORMAP,
    GREY,
    Chart,
    create_axes,
    format_label,
)

ROW_HEIGHT = 0.55  # in column widths


def _build_grid(node_count: int, columns: int) -> np.ndarray:
    """Return cell centers as x + iy. A third of the cells stay empty, for the edges."""
    rows = math.ceil(1.5 * node_count / (columns - 0.5))
    return np.array(
        [
            complex(column + row % 2 / 2, row * ROW_HEIGHT)
            for row in range(rows)
            for column in range(columns - row % 2)
        ]
    )


def _compute_cost(positions: np.ndarray, edges: np.ndarray) -> float:
    """Sum the squared edge lengths and the penalties for crossing an edge or a node."""
    start, end = positions[edges.T]
    length = np.abs(end - start)
    # Each node in each edge's coordinates: the real part runs along the edge from 0 to 1.
    relative = (positions - start[:, None]) / (end - start)[:, None]
    beside = (relative.real > 0.01) & (relative.real < 0.99)
    through = beside & (np.abs(relative.imag) * length[:, None] < 0.3)
    straddles = relative.imag[:, edges[:, 0]] * relative.imag[:, edges[:, 1]] < -1e-9
    return float((length**2).sum() + 8 * through.sum() + (straddles & straddles.T).sum())


def _assign_initial_cells(graph: nx.Graph, cells: np.ndarray) -> np.ndarray:
    """Return all cell indices, first those matched to the nodes of a Kamada-Kawai layout."""
    hops = nx.floyd_warshall_numpy(graph)
    hops[np.isinf(hops)] = 4  # keeps disconnected components close together
    distances = {a: dict(zip(graph, row, strict=True)) for a, row in zip(graph, hops, strict=True)}
    points = np.array(list(nx.kamada_kawai_layout(graph, distances).values()))
    centres = np.column_stack([cells.real, cells.imag])
    _, assigned = linear_sum_assignment(
        cdist((points + 1) / 2 * centres.max(axis=0), centres, "sqeuclidean")
    )
    return np.concatenate([assigned, np.setdiff1d(np.arange(len(cells)), assigned)])


def compute_layout(graph: nx.Graph, columns: int) -> dict[object, tuple[float, float]]:
    """Assign each node a position, deterministically. The cost suits a few dozen nodes."""
    numbered = nx.convert_node_labels_to_integers(nx.Graph(graph))
    edges, node_count = np.array(numbered.edges), len(graph)
    cells = _build_grid(node_count, columns)
    order = _assign_initial_cells(numbered, cells)
    best_cost, previous_cost = _compute_cost(cells[order[:node_count]], edges), math.inf
    while best_cost < previous_cost:
        previous_cost = best_cost
        for node, other in zip(*np.triu_indices(node_count, 1, len(cells)), strict=True):
            trial = order.copy()
            trial[[node, other]] = order[[other, node]]
            cost = _compute_cost(cells[trial[:node_count]], edges)
            if cost < best_cost - 1e-9:
                order, best_cost = trial, cost
    return {node: (cell.real, cell.imag) for node, cell in zip(graph, cells[order], strict=False)}


def draw_network(graph: nx.DiGraph, title: str, value_label: str, columns: int) -> Chart:
    """Draw `graph`. Its nodes are (item, name) pairs, and its edges are coloured by `value`."""
    positions = compute_layout(graph, columns)
    heights = [y for _, y in positions.values()]
    bottom, top = min(heights) - ROW_HEIGHT / 2, max(heights) + ROW_HEIGHT / 2
    figure, ax = create_axes(
        title,
        1.6 * columns,
        1.1 + 1.45 * (top - bottom),
        xlim=(-0.5, columns - 0.5),
        ylim=(bottom, top),
    )
    ax.set_axis_off()
    box = {"boxstyle": "round,pad=0.35", "facecolor": "#f3f6f8", "edgecolor": GREY}
    labels = {
        node: ax.text(
            *positions[node],
            format_label(node[1], 19, 3) or "+",
            ha="center",
            va="center",
            size=8,
            bbox=box,
        )
        for node in graph
    }
    values = nx.get_edge_attributes(graph, "value")
    colormap = ListedColormap(sns.color_palette(COLORMAP, 64)[8:])  # the palest are invisible lines
    scale = ScalarMappable(Normalize(min(values.values()), max(values.values())), colormap)
    label = f"{value_label}. An arrow leads from antecedent to consequent."
    figure.colorbar(scale, ax=ax, location="bottom", shrink=0.45, aspect=35, pad=0.02, label=label)
    for (source, target), value in values.items():
        symmetric = values.get((target, source)) == value  # one arrow shows both directions
        if symmetric and positions[source] > positions[target]:
            continue
        arrow = FancyArrowPatch(
            positions[source],
            positions[target],
            patchA=labels[source].get_bbox_patch(),
            patchB=labels[target].get_bbox_patch(),
            arrowstyle="<|-|>" if symmetric else "-|>",
            mutation_scale=10,
            linewidth=1.6,
            color=scale.to_rgba(value),
            connectionstyle=f"arc3,rad={0.15 * ((target, source) in values and not symmetric)}",
            zorder=2,  # below the labels, whose boxes get their size in savefig's layout pass
            in_layout=False,
        )
        ax.add_artist(arrow)
    return figure
