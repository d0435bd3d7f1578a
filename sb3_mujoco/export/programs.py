"""An agent as an ONNX model or a torch.export program. Each is read back and checked."""

import logging
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch.utils._pytree import tree_leaves, tree_map

from sb3_mujoco.errors import Error, ExportError
from sb3_mujoco.evaluation.agent import Agent
from sb3_mujoco.evaluation.observations import Observation
from sb3_mujoco.evaluation.probes import compare, probes
from sb3_mujoco.export.graph import ActingGraph, RecurrentGraph

#: The inputs of an `ActingGraph` as arrays: the observation, and then any recurrent state.
Inputs = tuple[Observation, *tuple[np.ndarray, ...]]
#: From those to the list of its outputs.
Runner = Callable[[Inputs], list[np.ndarray]]
_BATCH_SIZES = (1, 5)
_STATE_NAMES = ("hidden", "cell")


def write_torch(agent: Agent, path: Path) -> float:
    """Returns the largest difference from `predict`."""
    with _exporting("torch"):
        torch.export.save(_trace(agent), path)
        module = torch.export.load(path).module()

    def run(inputs: Inputs) -> list[np.ndarray]:
        with torch.no_grad():
            return [x.numpy() for x in tree_leaves(module(*tree_map(torch.tensor, inputs)))]

    return _check(agent, run)


def write_onnx(agent: Agent, path: Path) -> float:
    """Returns the largest difference from `predict`."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Checking a file should report to nobody.
    import onnxruntime

    observation, *state = _example(agent)
    names = [*(observation if isinstance(observation, dict) else ["observation"])]
    names += _STATE_NAMES[: len(state)]
    outputs = ["action", *(f"next_{name}" for name in _STATE_NAMES[: len(state)])]
    outputs = [f"{name}_out" if name in names else name for name in outputs]
    with _exporting("ONNX"):
        program = torch.onnx.export(
            _trace(agent), input_names=names, output_names=outputs, verbose=False
        )
        assert program is not None
        for node in program.model.graph:
            node.metadata_props.clear()  # They hold the paths of this machine's source files.
        program.save(path, external_data=False)
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return _check(agent, lambda x: session.run(None, dict(zip(names, tree_leaves(x), strict=True))))


def describe_inputs(agent: Agent) -> str:
    observation, *state = _example(agent)
    named = dict(observation) if isinstance(observation, dict) else {"observation": observation}
    parts = [f"{name} {x.dtype}{['batch', *x.shape[1:]]}" for name, x in named.items()]
    parts += [
        f"{n} {x.dtype}{[len(x), 'batch', x.shape[2]]}"
        for n, x in zip(_STATE_NAMES, state, strict=False)
    ]
    return ", ".join(parts).replace("'", "")


def _first_state(agent: Agent, batch_size: int) -> list[np.ndarray]:
    lstm = getattr(agent.model.policy, "lstm_actor", None)
    if lstm is None:
        return []
    shape = (lstm.num_layers, batch_size, lstm.hidden_size)
    return [np.zeros(shape, np.float32) for _ in _STATE_NAMES]


def _example(agent: Agent) -> Inputs:
    return next(probes(agent, 3)).observation, *_first_state(agent, 3)


def _trace(agent: Agent) -> torch.export.ExportedProgram:
    observation, *state = inputs = tree_map(torch.tensor, _example(agent))
    batch = torch.export.Dim.DYNAMIC
    shapes = (tree_map(lambda _: {0: batch}, observation), *({1: batch} for _ in state))
    graph = RecurrentGraph(agent) if state else ActingGraph(agent)
    program = torch.export.export(graph, inputs, dynamic_shapes=shapes)
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    return program


def _check(agent: Agent, run: Runner) -> float:
    differences = []
    for batch_size in _BATCH_SIZES:
        state = _first_state(agent, batch_size)
        for probe in probes(agent, batch_size):
            action, *state = run((probe.observation, *state))
            differences.append(compare(action, probe.action))
    return max(differences)


@contextmanager
def _exporting(name: str) -> Iterator[None]:
    """Silences the exporters' notes, and the distributions' checks, which cannot be traced."""
    distribution = torch.distributions.Distribution
    checks, muted = distribution._validate_args, logging.root.manager.disable
    distribution.set_default_validate_args(False)
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except Error:
        raise
    except Exception as error:  # The exporters and onnxruntime share no class of errors.
        reason = str(error).strip().partition("\n")[0][:200]
        raise ExportError(f"This policy cannot be written as {name}: {reason}") from error
    finally:
        logging.disable(muted)
        distribution.set_default_validate_args(checks)
