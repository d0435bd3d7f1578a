"""The state in a resume point of the formats 1 to 3."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

_Layers = list[tuple[str, Any]]
#: Format 2 named a layer by its class. A user's wrapper may have the name of one of the first four.
_OUTER_NAMES = {
    "FrameStack": ("vec_frame_stack", "frame_stack"),
    "ScaledVecNormalize": ("reward_scale", "reward_scale"),
    "VecEncode": ("encoder", "encoder"),
    "ReportEarlyEnds": ("early_ends", "env_wrapper"),
}
_INNER_NAMES = {
    "ActionRepeat": "action_repeat",
    "ClipAction": "clip_action",
    "DMCEnv": "dm_control",
    "GymMujoco": "gymnasium_mujoco",
    "NoiseDimensions": "noise_dims",
    "PixelObservations": "pixels",
    "PlaygroundEnv": "playground",
    "RequireInfo": "info_keywords",
    "VisualDistractors": "visual_distractors",
}
#: These were wrappers inside the Monitor, in this order, and are now parts of the batch.
_OPTIONS = "info_keywords pixels visual_distractors noise_dims randomize action_repeat clip_action"
_OF_OUR_ENVS = {*_OPTIONS.split(), "task", "dm_control", "composer", "playground"}


def upgraded_state(state: dict[str, Any], keys: Mapping[str, Any], capacity: int) -> dict[str, Any]:
    """:param keys: the run's hyperparameters.
    :param capacity: the rows of its replay buffer.
    """
    if (replay := state["replay"]) and "stretches" not in replay:  # It held the newest rows.
        oldest = max(0, replay["rows"] - capacity)
        replay["stretches"] = [(oldest, replay["rows"], oldest % capacity)]
    if pairs := state.pop("recurrent", None):
        tensors = (
            {"__kind__": "tensor", "array": x, "is_cpu": True} for pair in pairs for x in pair
        )
        state["model"]["_last_lstm_states"] = tuple(zip(tensors, tensors, strict=True))
    layers = state["env"].get("state")
    if layers and not (isinstance(layers[-1][1], dict) and "parts" in layers[-1][1]):
        *wrappers, (name, inside) = layers
        state["env"]["state"] = [*_renamed(wrappers, keys), (name, _vec_env(name, inside, keys))]
    session: dict[str, Any] = {"filled_from": 0, "cut_short": None, "terms": None}
    session["latest_terms"] = []
    added = {"normalizer": {}, "first_rows": 0, "unsaved": [], "undeclared": None, "level": None}
    added["gradients"] = {}
    return added | state | {"session": session | state["session"]}


def _renamed(layers: _Layers, keys: Mapping[str, Any]) -> _Layers:
    ours = {old: new for old, (new, key) in _OUTER_NAMES.items() if keys.get(key)}
    return [(ours.get(name, name), state) for name, state in layers]


def _vec_env(name: str, stored: Any, keys: Mapping[str, Any]) -> Any:
    if name in ("batched", "BatchedVecEnv"):
        return _playground(*stored)
    if not (isinstance(stored, dict) and stored.keys() == {"envs", "pending"}):  # a user's own
        return stored
    groups = [stored["envs"]] if name == "batch" else [[env] for env in stored["envs"]]
    parts = [_part(group, keys) for group in groups]
    return {"parts": parts, "sizes": list(map(len, groups)), "pending": stored["pending"]}


def _playground(simulator: object, own: Mapping[str, Any]) -> dict[str, Any]:
    count = len(own["_frames"])
    accounts = _columns([_accounts({"rewards": [x]}, {}) for x in own["_returns"]])
    each = {
        "frames": own["_frames"],
        "is_over": np.zeros(count, bool),
        "simulations": [None] * count,
    }
    each |= {"observations": list(own["_observations"]), "options": {"accounts": accounts}}
    part = [("episodes", {"each": each, "shared": simulator})]
    pending = {"_seeds": own["_seeds"], "_options": [{}] * count}
    return {"parts": [part], "sizes": [count], "pending": pending}


def _part(envs: Sequence[_Layers], keys: Mapping[str, Any]) -> _Layers:
    """From the layers of the envs of one batch. Only a single env has wrappers."""
    place = [name for name, _ in envs[0]].index("Monitor")
    wrappers = _renamed(envs[0][:place], keys)
    late: dict[str, Any] = {}
    for _ in range(2):
        if (
            wrappers
            and isinstance(own := wrappers[-1][1], dict)
            and own.keys() & {"_owed", "_bins"}
        ):
            late |= wrappers.pop()[1]
    rows = [_env(env[place][1], env[place + 1 :], late, keys) for env in envs]
    tasks = [row.pop("task") for row in rows]
    shared = tasks[0] and {"task": _of_a_task(tasks)["attributes"], "model": {}, "replaced": []}
    return [*wrappers, ("episodes", {"each": _columns(rows), "shared": shared})]


def _env(monitor: Any, layers: _Layers, late: Any, keys: Mapping[str, Any]) -> dict[str, Any]:
    layers, own = [(_INNER_NAMES.get(name, name), state) for name, state in layers], {}
    for name in _OPTIONS.split():
        if layers[0][0] == name:
            own[name] = layers.pop(0)[1]
    options = {"accounts": _accounts(monitor, late), **_of_the_options(own)}
    (kind, innermost), task = layers[-1], None
    episode = innermost[1] if kind == "playground" else {}
    episode = innermost["episode"] if kind in ("task", "dm_control", "composer") else episode
    observation = dict(layers).get("gymnasium_mujoco", episode.get("_observation"))
    names = [name for name, _ in layers]
    simulations: Any = layers
    if "Monitor" in names and names[names.index("Monitor") + 1] in _OF_OUR_ENVS:
        simulations = _part([layers], {"env_wrapper": True})  # A user's function called make_env.
    elif kind == "task":
        simulations = {
            "simulation": innermost["simulation"],
            "rng": episode["_np_random"],
            "level": 0,
        }
        task = innermost["task"]
    frames = len(monitor["rewards"]) * own.get("action_repeat", {}).get("repeat", 1)
    found = {"frames": np.int64(frames), "is_over": np.bool_(monitor["needs_reset"])}
    return found | {
        "simulations": simulations,
        "observations": observation,
        "options": options,
        "task": task,
    }


def _accounts(monitor: Mapping[str, Any], late: Mapping[str, Any]) -> dict[str, Any]:
    columns = (monitor.get(f"episode_{name}", ()) for name in ("returns", "lengths", "times"))
    return {
        "returns": np.float64(sum(monitor["rewards"])),
        "owed": np.float64(late.get("_owed", 0)),
        "waited": np.int64(late.get("_waited", 0)),
        "finished": np.column_stack(list(columns)),
    }


def _of_the_options(own: Mapping[str, Any]) -> dict[str, Any]:
    options = {}
    if noise := own.get("noise_dims"):
        options["noise"] = {"streams": noise["_stream"]}
    if look := own.get("visual_distractors"):
        options["looks"] = {"streams": look["_stream"], "seeds": look["_look_seed"]}
    draws, episode = own.get("randomize", (None, None))
    if draws:
        options["draws"] = {"streams": draws["stream"]}
    if episode:
        waits = {name: np.int64(episode[f"_{name}"]) for name in ("until_push", "until_rest")}
        waiting = np.array(episode["_waiting"][::-1])
        options["disturbances"] = {"rngs": episode["_rng"], "waiting": waiting, **waits}
    return options


def _columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """NumPy's numbers become arrays, and the options' values lists."""
    columns: dict[str, Any] = {key: [row[key] for row in rows] for key in rows[0]}
    for key, values in columns.items():
        if key == "options":
            columns[key] = {name: _columns([x[name] for x in values]) for name in values[0]}
        elif isinstance(values[0], np.generic):
            columns[key] = np.array(values)
    return columns


def _of_a_task(rows: Sequence[Any]) -> Any:
    """Each env had its own row of whatever was as long as its batch, and a copy of the rest."""
    match rows[0]:
        case ["same", path]:
            return {"__kind__": "same", "as": path}
        case ["row", _]:
            return np.array([row[1] for row in rows])
        case ["item", _]:
            return [row[1] for row in rows]
        case ["list" | "tuple" | "deque" as kind, _, limit]:
            items = [_of_a_task(each) for each in zip(*(row[1] for row in rows), strict=True)]
            deque = {"__kind__": "deque", "items": items, "limit": limit}
            return {"list": items, "tuple": tuple(items), "deque": deque}[kind]
        case ["dict" | "object" as kind, pairs]:
            parts = {key: _of_a_task([dict(row[1])[key] for row in rows]) for key, _ in pairs}
            return parts if kind == "dict" else {"__kind__": "record", "attributes": parts}
        case ["whole", value]:
            return value
    return {"__kind__": "fixed"}
