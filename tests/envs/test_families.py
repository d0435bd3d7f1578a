"""What every family and each of its tasks must do. The raw simulators are the truth."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import gymnasium
import numpy as np
import pytest
from dm_control import manipulation, suite
from gymnasium.utils.env_checker import check_env

import sb3_mujoco as sm
from sb3_mujoco.config.extras import has_extra
from sb3_mujoco.config.imports import Importer
from sb3_mujoco.envs.lookup import find_source
from sb3_mujoco.envs.sources import FAMILIES, family_of, resolve_spelling
from sb3_mujoco.envs.sources.dm_control_composer import COMPOSER_TASKS
from sb3_mujoco.envs.sources.dm_control_suite import DMC_TASKS
from sb3_mujoco.errors import ConfigError
from tests.support import assert_equal, needs, python, random_actions, rollout
from tests.user_code import COUNTER, Counter

V5_TASKS = [env_id for env_id in FAMILIES["gymnasium"].ids() if env_id.endswith("-v5")]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:gymnasium")  # infinite bounds


def raw_dmc(env_id, seed, actions):
    raw = suite.load(*DMC_TASKS[env_id], task_kwargs={"random": seed})
    raw.physics._make_rendering_contexts = lambda: None
    low, high = raw.action_spec().minimum, raw.action_spec().maximum
    if env_id.startswith("dmc-lqr"):  # Its bounds of 1e10 mean "none".
        low, high = -1.0, 1.0
    return dm_trajectory(raw, actions, low, high)


def dm_trajectory(raw, actions, low, high):
    def flat(step):
        return np.concatenate([np.ravel(x) for x in step.observation.values()]).astype(np.float32)

    first = flat(raw.reset())
    steps = [raw.step((high + low) / 2 + (high - low) / 2 * a.astype(float)) for a in actions]
    return first, [[flat(step), step.reward] for step in steps]


def raw_gymnasium(env_id, seed, actions):
    raw = gymnasium.make(env_id)
    return raw.reset(seed=seed)[0], [raw.step(action)[:2] for action in actions]


def dmc_facts(env_id):
    raw = suite.load(*DMC_TASKS[env_id])
    code = Path(inspect.getfile(type(raw.task)))
    length = 1000 if env_id.startswith("dmc-lqr") else np.ceil(raw._step_limit)  # lqr has none.
    return length, [code, code.with_suffix(".xml")]


def gymnasium_facts(env_id):
    raw = gymnasium.make(env_id)
    files = [inspect.getfile(type(raw.unwrapped)), raw.unwrapped.fullpath]
    return raw.get_wrapper_attr("_max_episode_steps"), list(map(Path, files))


def playground_facts(env_id):
    from mujoco_playground import registry

    raw = registry.load(env_id.removeprefix("playground-"), config_overrides={"impl": "jax"})
    return raw._config.episode_length, [Path(inspect.getfile(type(raw))), Path(raw.xml_path)]


def load_composer(env_id):
    library, task = COMPOSER_TASKS[env_id]
    if library == "manipulation":
        return manipulation.load(task), manipulation._registry.get_constructor(task)
    from dm_control.locomotion.examples import basic_cmu_2019, basic_rodent_2020

    make = getattr(basic_cmu_2019 if task.startswith("cmu") else basic_rodent_2020, task)
    return make(), make


def raw_composer(env_id, seed, actions):
    raw, _ = load_composer(env_id)
    for name, observable in raw.task.observables.items():
        observable.enabled &= not name.endswith("camera")
    raw.random_state.seed(seed)
    return dm_trajectory(raw, actions, raw.action_spec().minimum, raw.action_spec().maximum)


def composer_facts(env_id):
    raw, make = load_composer(env_id)
    return np.ceil(round(raw._time_limit / raw.control_timestep(), 6)), [
        Path(inspect.getfile(make))
    ]


class Case(NamedTuple):
    """How a family is tested."""

    #: The first is cheap, and plays to its time limit under random actions.
    tasks: list[str]
    #: From an id to the task's episode length and source files.
    facts: Callable
    #: From an id, a seed and actions to a trajectory. None if another test file compares them.
    trajectory: Callable | None
    module: str = "mujoco"


CASES = {
    "dm_control": Case(list(DMC_TASKS), dmc_facts, raw_dmc),
    "composer": Case(
        [
            "dmc-manipulation-reach_site_features",
            "dmc-manipulation-stack_2_bricks_features",
            "dmc-locomotion-cmu_humanoid_run_walls",
        ],
        composer_facts,
        raw_composer,
    ),
    "gymnasium": Case(
        sorted(V5_TASKS, key=lambda name: name != "Reacher-v5"), gymnasium_facts, raw_gymnasium
    ),
    "playground": Case(["playground-CartpoleSwingup"], playground_facts, None, "mujoco_playground"),
}
TASKS = [
    pytest.param(
        (name, env_id), id=env_id, marks=[] if case.module == "mujoco" else pytest.mark.slow
    )
    for name, case in CASES.items()
    for env_id in case.tasks
]
FIRST_TASKS = [task for task in TASKS if task.id in (case.tasks[0] for case in CASES.values())]


@pytest.fixture(scope="module", params=TASKS)
def task(request):
    """A family's name, an id and its env, which the tests use one after another."""
    name, env_id = request.param
    needs("labmaze" if "locomotion" in env_id else CASES[name].module)
    with sm.make_env(env_id, episode_length=12) as env:
        yield name, env_id, env


@pytest.fixture(params=FIRST_TASKS)
def example(request):
    """A family and the spec of one of its tasks."""
    name, env_id = request.param
    needs(CASES[name].module)
    return FAMILIES[name], find_source(env_id, Importer()).spec


def test_every_family_in_the_table_has_a_case():
    """A user's tasks have no ids to list, and test_own_tasks.py has their contract."""
    assert {*CASES, "own"} == FAMILIES.keys()


def test_ids_resolve_and_are_listed_without_a_simulator():
    ids = [case.tasks[0] for case in CASES.values()]
    program = (
        "import sys; from sb3_mujoco.envs.sources import listed_ids, resolve_spelling; "
        f"print(*(resolve_spelling(name) for name in {ids})); listed_ids(); "
        "print(sorted({'mujoco', 'dm_control', 'jax', 'torch'} & set(sys.modules)))"
    )
    assert python("-c", program)[0].splitlines() == [" ".join(ids), "[]"]


def test_each_id_resolves_to_itself_and_has_one_family(example):
    family, spec = example
    assert spec.id in family.ids()
    assert find_source(spec.id.upper(), Importer()).spec.id == spec.id
    for env_id in family.ids():
        assert resolve_spelling(env_id) == env_id
        assert [each for each in FAMILIES.values() if each.owns(family.spec(env_id))] == [family]


@pytest.mark.slow
def test_the_list_of_envs_has_the_ids_of_every_installed_family(cli):
    status, out, err = cli("list envs")
    assert status == 0, err
    for name, case in CASES.items():
        extra = FAMILIES[name].extra
        assert (case.tasks[0] in out.split()) == (extra is None or has_extra(extra)), name


@pytest.mark.parametrize("env", [COUNTER, Counter, "Pendulum-v1"])
def test_no_family_claims_another_env(env):
    spec = find_source(env, Importer()).spec
    family = family_of(spec)
    assert family not in FAMILIES.values()
    assert family.microseconds_per_frame(spec) is None
    assert family.return_range(spec) is None
    assert [file.name for file in family.source_files(spec)] in (["user_code.py"], ["pendulum.py"])


def test_a_whole_episode_has_the_declared_length_and_a_return_in_the_range(example):
    family, spec = example
    length = family.episode_length(spec)
    with sm.make_env(spec.id, seed=0) as env:
        for action in random_actions(env, length):
            *_, truncated, info = env.step(action)
    assert truncated
    assert info["episode"]["l"] == length
    low, high = family.return_range(spec) or (-np.inf, np.inf)
    assert low <= info["episode"]["r"] <= high


def test_an_unknown_argument_is_refused_by_name(example):
    _, spec = example
    with pytest.raises(ConfigError, match="no_such_key"):
        sm.make_env(spec.id, env_kwargs={"no_such_key": 1})


def test_gymnasium_makes_a_registered_task_with_the_declared_keyword_for_its_length(example):
    family, spec = example
    if spec.id not in gymnasium.registry:
        assert family.gym_package is None
        return
    with gymnasium.make(spec.id, **{family.episode_length_keyword: 3}) as env:
        env.reset(seed=0)
        assert [env.step(action)[3] for action in random_actions(env, 3)] == [False, False, True]


@pytest.mark.gl
def test_videos_take_the_size_that_a_family_offers_to_set(example):
    family, spec = example
    kwargs = family.video_kwargs(64, 48)
    with sm.make_env(spec.id, seed=0, env_kwargs=kwargs) as env:
        assert (env.render().shape == (48, 64, 3)) == bool(kwargs)


def test_the_declared_facts_are_those_of_the_raw_task(task):
    name, env_id, _ = task
    family, spec = FAMILIES[name], find_source(env_id, Importer()).spec
    length, files = CASES[name].facts(env_id)
    assert family.episode_length(spec) == length
    assert family.source_files(spec) == files
    assert [file for file in files if not file.is_file()] == []


def test_a_used_env_gives_the_trajectory_of_a_fresh_raw_one(task):
    name, env_id, env = task
    actions = random_actions(env, 8)
    first_use = env.reset(seed=7)[0], [env.step(action)[:2] for action in actions[:3]]
    env.reset(seed=1)
    rollout(env, actions)
    ours = env.reset(seed=7)[0], [env.step(action)[:2] for action in actions[:3]]
    assert_equal(ours, first_use)
    if raw_trajectory := CASES[name].trajectory:
        assert_equal(ours, raw_trajectory(env_id, 7, actions[:3]))
    assert all(env.observation_space.contains(observation) for observation, _ in ours[1])
    assert not np.shares_memory(ours[1][0][0], ours[1][1][0])


def test_gymnasiums_checker_passes_with_its_determinism_checks(task):
    _, env_id, env = task
    check_env(env, skip_render_check=True, skip_close_check=True)
    if env_id in DMC_TASKS:
        assert env.observation_space.dtype == np.float32
        assert env.action_space == gymnasium.spaces.Box(-1, 1, env.action_space.shape)


def test_freeze_undoes_a_look_ahead_past_the_episodes_end(task):
    *_, env = task
    env.reset(seed=2)
    rollout(env, random_actions(env, 5))
    actions = random_actions(env, 10, seed=1)
    with sm.freeze(env):
        expected = rollout(env, actions)
    with sm.freeze(env):
        env.reset(seed=9)
        rollout(env, actions[:3])
    assert len(expected) > len(actions)
    assert_equal(rollout(env, actions), expected)
