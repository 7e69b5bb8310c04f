"""The whole model as one graph: its encoding, its nets, and what makes their z a prediction."""

import json
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import helper

from fastnet.base.atomic import replacing
from fastnet.export.first_layer import FirstLayer
from fastnet.export.tracing import PREFIX, ROWS, Graph, NotExportableError, Traced
from fastnet.fitted.state import State
from fastnet.targets.labels import ClassTargets
from fastnet.targets.sides import EXPOSURE
from fastnet.targets.values import ValueTargets

OPSETS, IR_VERSION = {"": 17, "ai.onnx.ml": 3}, 8  # of 2022, so that older runtimes read it
MOST_BYTES = 2**31 - 2**20  # that Protocol Buffers can hold
ACTIVATIONS: dict[str | None, Callable[[Traced], Any]] = {
    "sigmoid": lambda z: z.apply("Sigmoid"),
    "tanh": lambda z: z.apply("Tanh"),
    "relu": lambda z: z.apply("Relu"),
    "silu": lambda z: z * z.apply("Sigmoid"),
    "identity": lambda z: z,
}


def _trace_nets(graph: Graph, state: State) -> Any:
    """Members x rows x outputs."""
    z = FirstLayer(graph, state).trace()
    z = z.reshape(ROWS, len(state.nets), state.widths[1]).swapaxes(0, 1)
    for depth, name in enumerate(state.settings.activation, start=1):
        if name not in ACTIVATIONS:
            raise NotExportableError(f"the activation {name!r}")
        weights, biases = (
            np.stack([net.values(group)[depth] for net in state.nets])
            for group in ("weights", "biases")
        )
        z = ACTIVATIONS[name](z) @ weights + biases[:, None]
    return z


def _add_exposure(graph: Graph, targets: ValueTargets, z: Any) -> Any:
    """An input with a default, so that leaving it out gives rates, as in `predict`."""
    name = next(iter(targets.side_names), EXPOSURE)
    graph.constant([[1.0]], name=name)
    offsets = np.log(graph.input(name, np.float64, 1, "n or 1") / targets.exposure)
    return z + (offsets * (np.arange(z.shape[-1]) < targets.outputs)).astype(np.float32)


def _labels(targets: ClassTargets, chosen: Any) -> Any:
    if targets.form == "multilabel":
        return chosen
    if targets.form != "labels":
        return (chosen[:, None] == targets.classes).astype(np.int64)
    classes = np.array(targets.classes.tolist())
    if targets.classes.dtype.kind in "mM" or classes.dtype.kind not in "biufU":
        raise NotExportableError(f"labels such as {targets.classes[-1]!r}")
    return chosen.pick_from(classes.astype(object) if classes.dtype.kind == "U" else classes)


def _trace(state: State) -> Graph:
    graph, objective, calibration = Graph(), state.objective, state.calibration
    z = objective.combine(_trace_nets(graph, state), calibration)
    if objective.kernel.exposed:
        z = _add_exposure(graph, objective.targets, z)
    if objective.classes is None:
        graph.output("prediction", objective.estimates(z, calibration))
    else:
        graph.output("label", _labels(objective.targets, objective.targets.choose(z)))
        graph.output("probabilities", objective.estimates(z, calibration))
    taken = {"", *(each.name for each in graph.outputs)}
    for name in (each.name for each in graph.inputs):
        if name in taken or name.startswith(PREFIX):
            raise NotExportableError(f"a column named {name!r}", "rename it, and train again")
        taken.add(name)
    return graph


def _without_unused(graph: Graph) -> tuple[list[Any], list[Any]]:
    """The nodes and constants that an output needs. A formula may also work out a spread."""
    needed, nodes = {each.name for each in graph.outputs}, []
    for node in reversed(graph.nodes):
        if node.output[0] in needed:
            needed.update(node.input)
            nodes.append(node)
    return nodes[::-1], [each for each in graph.constants if each.name in needed]


def write_onnx(state: State, path: str | os.PathLike[str]) -> None:
    if state.bookmark:
        raise NotExportableError("an unfinished run", "resume it first")
    graph = _trace(state)
    nodes, constants = _without_unused(graph)
    if sum(each.ByteSize() for each in constants) > MOST_BYTES:
        raise NotExportableError("a model of over 2 GB")
    model = helper.make_model(
        helper.make_graph(nodes, "fastnet", graph.inputs, graph.outputs, constants),
        opset_imports=[helper.make_opsetid(*each) for each in OPSETS.items()],
        ir_version=IR_VERSION,
        producer_name="fastnet",
    )
    if (classes := state.objective.classes) is not None:
        helper.set_model_props(model, {"classes": json.dumps(classes.tolist())})
    with replacing(path) as file:
        file.write(model.SerializeToString())
