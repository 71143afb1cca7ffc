"""The heads' ONNX file: the embedding to DICS's K+1 outputs, the K potentials and the raw score."""

from openset_training.apah.field import Field
from openset_training.export.graph import Graph
from openset_training.heads import POTENTIAL_UNIT, Heads


def export_heads(heads: Heads) -> bytes:
    graph = Graph()
    class_count = heads.field.psi.shape[1]
    alone = heads.settings.rejector == "dics"
    whitened = graph("LpNormalization", graph("MatMul", "embedding", heads.whitening), axis=1)
    logits = graph("Gemm", "embedding" if alone else whitened, *heads.open_set)
    potentials = _field(graph, whitened, heads.field)
    if alone:
        best_known = _largest(graph, graph("Slice", logits, [1], [class_count + 1], [1]))
        raw_score = graph("Sub", best_known, graph("Gather", logits, 0, axis=1))
    else:
        raw_score = graph("Asinh", graph("Div", _largest(graph, potentials), POTENTIAL_UNIT))
    return graph.to_bytes(
        "heads",
        {"embedding": [len(heads.whitening)]},
        {
            "probabilities": (graph("Softmax", logits), [class_count + 1]),
            "potentials": (potentials, [class_count]),
            "raw_score": (raw_score, []),
        },
    )


def _field(graph: Graph, unit_vectors: str, field: Field) -> str:
    # Between unit vectors, −μρ² = 2μ·cos − 2μ.
    exponents = graph("Gemm", unit_vectors, 2 * field.mu * field.points.T, -2 * field.mu)
    return graph("MatMul", graph("Exp", exponents), field.psi)


def _largest(graph: Graph, rows: str) -> str:
    return graph("ReduceMax", rows, [1], keepdims=0)
