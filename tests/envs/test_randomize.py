"""`randomize:`. The truth is a raw simulator that is changed by hand."""

import gymnasium
import mujoco
import numpy as np
import pytest
from dm_control import suite

import sb3_mujoco as sm
from sb3_mujoco.errors import ConfigError
from tests.support import assert_close, assert_equal, random_actions, rollout, whole_steps
from tests.user_code import Flicker
from tests.user_robots import Rebuilt
from tests.user_tasks import Cart


def models_of(env, episodes, *fields):
    found = []
    for _ in range(episodes):
        env.reset()
        found.append([getattr(env.unwrapped.model, field).copy() for field in fields])
    return [np.array(each) for each in zip(*found, strict=True)]


def test_a_fixed_change_gives_the_raw_task_with_that_model_and_its_constants():
    randomize = {"body_mass": {"scale": 1.5}, "gravity": {"scale": 0.5}}
    env, raw = sm.make_env("Hopper-v5", randomize=randomize), gymnasium.make("Hopper-v5").unwrapped
    raw.model.body_mass *= 1.5
    raw.model.opt.gravity *= 0.5
    mujoco.mj_setConst(raw.model, raw.data)
    for seed in (0, 1):  # It does not add up over episodes.
        assert_equal(env.reset(seed=seed)[0], raw.reset(seed=seed)[0])
        for action in random_actions(env, 5):
            assert_equal(env.step(action)[:2], raw.step(action)[:2])

    env = sm.make_env("dmc-walker-walk", randomize={"dof_damping": {"range": 2, "names": "*_knee"}})
    raw = suite.load("walker", "walk", task_kwargs={"random": 3})
    raw.physics.named.model.dof_damping[["left_knee", "right_knee"]] = 2
    env.reset(seed=3), raw.reset()
    for action in random_actions(env, 5):
        assert env.step(action)[1] == raw.step(action).reward


def test_each_object_has_its_own_draw_and_all_else_stays():
    randomize = {
        "body_mass": {"scale": [0.5, 2], "also": "body_inertia"},
        "geom_friction": {"names": ["cart"], "range": [0.4, 1.2]},
        "geom_pos": {"names": "pole", "add": [-0.1, 0.1], "columns": [0, 2]},
    }
    fields = ("body_mass", "body_inertia", "geom_friction", "geom_pos", "body_subtreemass")
    plain = [x[0] for x in models_of(sm.make_env(Cart), 1, *fields)]
    drawn = models_of(sm.make_env(Cart, seed=0, randomize=randomize), 200, *fields)
    factors = drawn[0][:, 1:] / plain[0][1:]
    assert (factors.min(), factors.max()) == pytest.approx((0.5, 2), abs=0.02)
    assert abs(np.corrcoef(factors.T)[0, 1]) < 0.2
    np.testing.assert_allclose(drawn[1][:, 1:], plain[1][1:] * factors[..., None])
    assert np.argwhere((drawn[2] != plain[2]).any(0)).tolist() == [[1, 0]]
    assert (drawn[2][:, 1, 0].min(), drawn[2][:, 1, 0].max()) == pytest.approx((0.4, 1.2), abs=0.02)
    assert np.argwhere((drawn[3] != plain[3]).any(0)).tolist() == [[2, 0], [2, 2]]
    np.testing.assert_allclose(drawn[4][:, 0], drawn[0].sum(1))


def test_a_task_that_builds_a_model_for_each_episode_gets_the_changes_too():
    env = sm.make_env(Rebuilt, seed=0, randomize={"body_mass": {"names": "puck", "range": 7}})
    assert models_of(env, 2, "body_mass")[0][:, 2].tolist() == [7, 7]


def test_a_delay_is_in_timesteps_and_motors_start_without_force():
    for env, idle in ((Cart, [-1 / 3, 0]), ("Pendulum-v1", [0])):  # The cart's range is -4 to 8.
        late = sm.make_env(env, seed=0, action_repeat=2, randomize={"action_delay": 2})
        plain = sm.make_env(env, seed=0, action_repeat=2)
        actions = random_actions(plain, 8)
        assert_equal(rollout(late, actions), rollout(plain, [np.float32(idle)] * 2 + actions[:-2]))


def test_each_delay_of_the_range_is_drawn():
    env, delays = sm.make_env(Cart, seed=0, randomize={"action_delay": [0, 2]}), set()
    for _ in range(20):
        env.reset()
        controls = [(env.step(np.ones(2)), env.unwrapped.data.ctrl[1])[1] for _ in range(3)]
        delays.add(controls.count(0))
    assert delays == {0, 1, 2}


def test_noise_has_its_size_and_leaves_the_physics_alone():
    scales = [0, 0, 0.1, 0.1, 1, 1, 0]
    noisy = sm.make_env(Cart, seed=0, episode_length=999, randomize={"observation_noise": scales})
    plain = sm.make_env(Cart, seed=0, episode_length=999)
    actions = random_actions(plain, 400)
    pairs = list(zip(rollout(noisy, actions), rollout(plain, actions), strict=True))
    np.testing.assert_allclose(np.std([a[0] - b[0] for a, b in pairs], 0), scales, rtol=0.12)
    assert all(a[1] == b[1] for a, b in pairs)


def test_pushes_have_their_force_length_and_rhythm():
    pushes = {"body": "pole", "force": 3, "every_seconds": 0.4, "for_seconds": 0.06}
    env = sm.make_env(Cart, seed=0, episode_length=999, randomize={"pushes": pushes})
    wrenches = np.array(
        [(env.step(np.zeros(2)), env.unwrapped.data.xfrc_applied.copy())[1] for _ in range(100)]
    )
    (steps,) = np.nonzero(sizes := np.hypot(*wrenches[:, 2, :2].T))
    assert steps.tolist() == [t for t in range(steps[0], 100) if (t - steps[0]) % 20 < 3]
    np.testing.assert_allclose(sizes[steps], 3)
    assert len(np.unique(wrenches[steps, 2, 0])) == 5
    assert np.count_nonzero(wrenches) == 2 * len(steps)


@pytest.mark.parametrize(
    "env", ["dmc-cheetah-run", "dmc-reacher-hard", "dmc-quadruped-escape", "Humanoid-v5", "Ant-v5"]
)
def test_the_batch_gives_the_episodes_of_single_envs_and_their_snapshots(env):
    body = "hand" if "reacher" in env else "torso"
    randomize = {
        "body_mass": {"scale": [0.5, 2]},
        "geom_friction": {"scale": [0.5, 1.5]},
        "gravity": {"scale": [0.9, 1.1]},
        "action_delay": [0, 2],
        "observation_noise": 0.01,
        "pushes": {"body": body, "force": [5, 20], "every_seconds": 0.2},
    }
    options = {"seed": 4, "randomize": randomize, "action_repeat": 2, "episode_length": 14}
    single, batch = (sm.make_vec_env(env, 2, vec_env=x, **options) for x in ("dummy", "auto"))
    assert type(batch).__name__ == "BatchVecEnv"
    assert_close(batch.reset(), single.reset())
    actions = random_actions(single, 10)
    assert_close(whole_steps(batch, actions), whole_steps(single, actions))
    state = sm.get_state(single)
    expected = [step[:3] for step in whole_steps(single, actions)]
    whole_steps(batch, actions[:5])
    sm.set_state(batch, state)
    assert_close([step[:3] for step in whole_steps(batch, actions)], expected)
    assert batch.episodes.simulator.is_a_stand_in


def test_evaluation_has_its_own_settings_in_place_of_the_trainings():
    own = {"body_mass": {"scale": [1.5, 1.5]}}
    config = sm.load_config("sac", Cart, randomize={"action_delay": 1})
    assert config.with_env_changes({"randomize": own}).hyperparameters()["randomize"] == own
    assert config.with_env_changes({"randomize": False}).randomize is None
    assert config.with_env_changes({}).randomize == {"action_delay": (1, 1)}


@pytest.mark.parametrize(
    ("randomize", "message"),
    [
        (True, "expected a mapping"),
        ({"body_mas": {"scale": 2}}, "Did you mean 'body_mass'"),
        ({"action_dealy": [0, 1]}, "Did you mean 'action_delay'"),
        ({"body_subtreemass": {"scale": 2}}, "no field of MjModel with this name can be drawn"),
        ({"geom_type": {"scale": 2}}, "no field of MjModel"),
        ({"tendon_stiffness": {"scale": 2}}, "the model has no tendon"),
        ({"body_mass": [0.8, 1.2]}, r"needs a mapping such as \{scale"),
        ({"body_mass": {"scale": [1.2, 0.8]}}, r"\[lowest, highest\]"),
        ({"body_mass": {"scale": 1, "range": 1}}, "one of scale, range and add"),
        ({"body_mass": {"scal": 1}}, "Did you mean 'scale'"),
        ({"body_mass": {"scale": [-1, 1]}}, "cannot be below 0"),
        ({"body_mass": {"add": [-0.5, 1]}}, "could make it -0.3"),
        ({"body_mass": {"scale": 2, "names": "poel"}}, "no body 'poel'. Did you mean 'pole'"),
        ({"body_mass": {"scale": 2, "also": "geom_size"}}, "other objects"),
        ({"geom_size": {"range": 1, "columns": 3}}, "the columns 0 to 2"),
        ({"action_delay": 0.5}, "whole number"),
        ({"action_delay": 10**9}, "cannot be above 1000"),
        ({"observation_noise": [1, 2]}, "has 2 values"),
        ({"observation_noise": float("inf")}, "expected one number"),
        ({"pushes": {"body": "trunk", "force": 1, "every_seconds": 1}}, "no body 'trunk'"),
        ({"pushes": {"body": "pole", "force": 1}}, "every_seconds: is required"),
    ],
)
def test_a_wrong_setting_is_named(randomize, message):
    with pytest.raises(ConfigError, match=f"randomize: .*{message}"):
        sm.make_env(Cart, randomize=randomize)


def test_an_env_without_a_mujoco_model_refuses_its_fields():
    with pytest.raises(ConfigError, match="takes only action_delay and observation_noise"):
        sm.make_env("Pendulum-v1", randomize={"body_mass": {"scale": 2}})


def test_noise_is_refused_for_observations_that_are_whole_numbers():
    with pytest.raises(ConfigError, match="observation_noise needs real numbers"):
        sm.make_env(Flicker, randomize={"observation_noise": 0.1})
