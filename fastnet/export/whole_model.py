"""Export the whole model as one graph: its encoding, its nets, and their final prediction."""

import json
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from onnx import NodeProto, TensorProto, helper

from fastnet.base.atomic import replacing
from fastnet.base.types import Array, FilePath, RawArray, Values
from fastnet.errors import NotExportableError
from fastnet.export.first_layer import FirstLayer
from fastnet.export.tracing import PREFIX, ROWS, Graph, Traced, look_up
from fastnet.fitted.state import State
from fastnet.parsed.sides import EXPOSURE
from fastnet.targets.labels import ClassEncoder

# These versions date from 2022, so that whatever runtime a user deploys to can read the file.
OPSETS = {"": 17, "ai.onnx.ml": 3}
IR_VERSION = 8
MOST_BYTES = 2**31 - 2**20  # an ONNX file is a Protocol Buffer, which is limited to 2 GB
ACTIVATIONS: dict[str | None, Callable[[Traced], Traced]] = {
    "sigmoid": lambda z: z.apply("Sigmoid"),
    "tanh": lambda z: z.apply("Tanh"),
    "relu": lambda z: z.apply("Relu"),
    "silu": lambda z: z * z.apply("Sigmoid"),
    "identity": lambda z: z,
}


def _trace_nets(graph: Graph, state: State) -> Array:
    """Add the nets to the graph, and return their last layers' pre-activations.

    The shape is (nets in the ensemble, rows, outputs).
    """
    z: Any = FirstLayer(graph, state).trace()
    z = z.reshape(ROWS, len(state.nets), state.widths[1]).swapaxes(0, 1)
    for depth, name in enumerate(state.settings.activation, start=1):
        if name not in ACTIVATIONS:
            raise NotExportableError(f"the activation {name!r}")
        weights = np.stack([net.values("weights")[depth] for net in state.nets])
        biases = np.stack([net.values("biases")[depth] for net in state.nets])
        z = ACTIVATIONS[name](z) @ weights + biases[:, None]
    return cast(Array, z)


def _exposure_input(graph: Graph, names: tuple[str, ...]) -> Values:
    """Add the input for each row's exposure, such as the time over which events were counted.

    It defaults to 1, so that leaving it out gives rates, as in `predict`.
    """
    name = next(iter(names), EXPOSURE)
    graph.constant([[1.0]], name=name)
    exposure: Values = graph.input(name, np.float64, 1, "n or 1")
    return exposure


def _labels(encoder: ClassEncoder, z: Array) -> RawArray:
    """Add the nodes that give the predicted classes, in the form that `y` had in training."""
    chosen = encoder.choose(z)
    if encoder.form == "multilabel":
        return chosen
    if encoder.form != "labels":
        return cast(RawArray, (chosen[:, None] == encoder.classes).astype(np.int64))
    classes = np.array(encoder.classes.tolist())
    if encoder.classes.dtype.kind in "mM" or classes.dtype.kind not in "biufU":
        raise NotExportableError(f"labels such as {encoder.classes[-1]!r}")
    return look_up(classes.astype(object) if classes.dtype.kind == "U" else classes, chosen)


def _trace(state: State) -> Graph:
    """Build the whole graph. Refuse a column whose name clashes with one of the graph's own."""
    graph = Graph()
    objective, calibration = state.objective, state.calibration
    z = objective.combine(_trace_nets(graph, state), calibration)
    if objective.kernel.exposed:
        exposure = _exposure_input(graph, objective.side_names)
        z = objective.add_exposure(z, objective.encoder.log_exposure(exposure))
    if objective.classes is None:
        graph.output("prediction", objective.estimates(z, calibration))
    else:
        graph.output("label", _labels(objective.encoder, z))
        graph.output("probabilities", objective.estimates(z, calibration))
    taken = {"", *(each.name for each in graph.outputs)}
    for name in (each.name for each in graph.inputs):
        if name in taken or name.startswith(PREFIX):
            raise NotExportableError(f"a column named {name!r}", "rename it, and train again")
        taken.add(name)
    return graph


def _without_unused(graph: Graph) -> tuple[list[NodeProto], list[TensorProto]]:
    """Return only the nodes and constants that the graph's outputs depend on.

    Tracing records unused work too, such as a standard deviation when only the mean is exported.
    """
    needed = {each.name for each in graph.outputs}
    nodes = []
    for node in reversed(graph.nodes):
        if node.output[0] in needed:
            needed.update(node.input)
            nodes.append(node)
    return nodes[::-1], [each for each in graph.constants if each.name in needed]


def write_onnx(state: State, path: FilePath) -> None:
    """Write a trained model to `path` as ONNX, or raise NotExportableError."""
    if state.bookmark:  # only a checkpoint of an unfinished run has one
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
