"""What a task writes to its simulation counts, and what it reads is its own and up to date."""

import gc
import weakref
from contextlib import closing

import gymnasium
import mujoco
import numpy as np
import pytest

import sb3_mujoco as sm
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.runs.state_file import state_to_bytes
from tests.support import assert_equal, random_actions

BALL = '<body name="ball" pos="{}"><joint type="slide"/><geom size=".1" mass="1"/></body>'
FLOOR = '<geom type="plane" size="5 5 .1"/>'
MASSES = {"body_mass": {"scale": [0.5, 2]}}


class Ball(sm.Task):
    """A ball of 1 kg that can only rise and fall. It observes the height of its lowest point."""

    reset_noise, assets, world = 0, "", FLOOR + BALL.format("0 0 .1")

    def build(self):
        motor = '<actuator><motor joint="z" ctrlrange="-1 1"/></actuator>'
        world = self.world.replace("<joint", '<joint name="z"')
        xml = f"<mujoco><asset>{self.assets}</asset><worldbody>{world}</worldbody>{motor}</mujoco>"
        return mujoco.MjSpec.from_string(xml)

    def reward(self, sim):
        return sim.qpos[:, 0]

    def observe(self, sim):
        return sim.body("ball").xpos[:, 2] - 0.1


@pytest.fixture(params=["batch", "dummy"])
def play(request):
    """Gives the observations of three envs after a while, which a snapshot leads to as well."""

    def last_observations(task, timesteps=50, action=0.0, **options):
        venv, other = (
            sm.make_vec_env(task, 3, seed=seed, vec_env=request.param, **options) for seed in (0, 9)
        )
        venv.reset(), other.reset()
        sm.set_state(other, sm.get_state(venv))
        for _ in range(timesteps):
            seen, copied = (each.step(np.full((3, 1), action))[0] for each in (venv, other))
            assert_equal(seen, copied)
        return seen.T

    return last_observations


WRITES = {
    "expand": lambda sim, index, size: sim.expand("geom_size")[index, 1].__setitem__(..., size),
    "model": lambda sim, index, size: sim.model.geom("table").size.__setitem__(..., size),
    "named": lambda sim, index, size: sim.geom("table").size.__setitem__(index, size),
    "beside another": lambda sim, index, size: (
        WRITES["expand"](sim, index, size),
        sim.model.geom("table").friction.fill(0.5),
    ),
}


@pytest.mark.parametrize("write", WRITES)
def test_a_table_that_grows_in_reset_holds_the_ball(write, play):
    class Table(Ball):
        table = '<geom name="table" type="box" pos="0 0 .3" size=".02 .02 .02"/>'
        world = f'{FLOOR}{table}<geom size=".01" pos="3 3 3"/>{BALL.format(".3 0 .6")}'

        def reset(self, sim, index, rng):
            WRITES[write](sim, index, [0.5, 0.5, rng.uniform(0.05, 0.15)])

        def observe(self, sim):
            return {"ball": super().observe(sim), "top": 0.3 + sim.geom("table").size[:, 2]}

    ball, top = play(Table)
    assert len(set(top)) == 3
    np.testing.assert_allclose(ball, top, atol=2e-3)


def test_each_simulation_has_the_terrain_that_its_reset_wrote(play):
    class Land(Ball):
        assets = '<hfield name="land" nrow="4" ncol="4" size="1 1 .5 .1"/>'
        world = '<geom type="hfield" hfield="land"/>' + BALL.format("0 0 .7")

        def setup(self, sim):
            self.height = np.zeros(sim.nsim)

        def reset(self, sim, index, rng):
            sim.model.hfield_data[:] = share = rng.uniform(0.3, 1)
            self.height[index] = 0.5 * share
            distance = sim.ray([0.5, 0.4, 2], [0, 0, -1], ids=[index])[0].item()
            assert 2 - distance == pytest.approx(0.5 * share)

        def observe(self, sim):
            return {"ball": super().observe(sim), "land": self.height}

    ball, land = play(Land)
    assert np.ptp(land) > 0.05
    np.testing.assert_allclose(ball, land, atol=2e-3)


def test_a_write_to_the_model_during_an_episode_reaches_all_simulations(play):
    class Weightless(Ball):
        world = BALL.format("0 0 .1")

        def after_step(self, sim):
            sim.model.opt.gravity[2] = 0

        def observe(self, sim):
            return sim.qvel

    np.testing.assert_allclose(play(Weightless), -9.81 * 0.02, rtol=1e-6)


def test_a_drawn_mass_is_read_as_that_of_each_simulation(play):
    class Weighed(Ball):
        world = BALL.format("0 0 .1")

        def setup(self, sim):
            self.in_reset = np.zeros(sim.nsim)

        def reset(self, sim, index, rng):
            self.in_reset[index] = sim.model.body_mass[1]

        def observe(self, sim):
            rows = sim.body("ball").mass[:, 0], sim.expand("body_mass")[:, 1], self.in_reset
            return np.column_stack((sim.qvel, *rows))

    speed, *masses = play(Weighed, 5, 1.0, randomize=MASSES)
    assert np.ptp(masses[0]) > 0.1
    np.testing.assert_allclose(masses, [1 / (speed / 0.1 + 9.81)] * 3, rtol=1e-4)


def test_forces_and_velocities_that_mujoco_leaves_out_are_computed_when_they_are_read(play):
    class Feeling(Ball):
        def observe(self, sim):
            ball = sim.body("ball")
            return np.column_stack(
                (ball.cfrc_ext[:, 5], sim.cacc[:, 1, 5], ball.subtree_linvel[:, 2], sim.qvel)
            )

    class Falling(Feeling):
        world = BALL.format("0 0 .1")

    np.testing.assert_allclose(play(Feeling, 50, 1.0)[:2], [[8.81] * 3, [9.81] * 3], atol=1e-3)
    force, _, speed, qvel = play(Falling, 5)
    np.testing.assert_allclose([force, speed, qvel], [[0] * 3, [-0.981] * 3, [-0.981] * 3], 1e-6)


def test_a_force_that_a_task_keeps_stays_live_after_a_restore(play):
    class Keeping(Ball):
        def setup(self, sim):
            self.force = sim.body("ball").cfrc_ext

        def observe(self, sim):
            return self.force[:, 5]

    np.testing.assert_allclose(play(Keeping, 50, 1.0), 8.81, atol=1e-3)


def test_a_task_and_a_wrapper_may_keep_the_model(play):
    class Keeping(Ball):
        def setup(self, sim):
            self.model = sim.model

        def observe(self, sim):
            return 0 * sim.qpos + self.model.body(name="ball").mass

    class Wrapper(gymnasium.Wrapper):
        def __init__(self, env):
            super().__init__(env)
            self.model, self.data = env.unwrapped.model, env.unwrapped.data

    assert_equal(play(Keeping, 1), np.ones((1, 3), np.float32))
    env = Wrapper(sm.make_env(Keeping, seed=0))
    sm.set_state(env, sm.get_state(env))
    assert env.data is env.unwrapped.data


def test_without_a_curriculum_the_name_level_is_free():
    class Upright(Ball):
        def level(self, sim):
            return sim.qpos[:, 0]

    assert state_to_bytes(sm.get_state(sm.make_env(Upright, seed=0)))


def test_a_motor_model_runs_before_each_step_of_the_physics():
    class Servo(Ball):
        def act(self, sim, controls):
            self.target = 0.2 + 0.1 * controls

        def before_physics_step(self, sim):
            sim.qfrc_applied[:] = 300 * (self.target - sim.qpos) - 5 * sim.qvel

        def observe(self, sim):
            return sim.qpos

    env, model = sm.make_env(Servo, seed=0), Servo().build().compile()
    data = mujoco.MjData(model)
    for action in random_actions(env, 10):
        for _ in range(10):
            data.qfrc_applied = 300 * (0.2 + 0.1 * action.astype(float) - data.qpos) - 5 * data.qvel
            mujoco.mj_step(model, data)
        assert_equal(env.step(action)[0], data.qpos.astype(np.float32))


def test_a_reset_of_many_starts_the_episodes_that_resets_one_by_one_would(play):
    class OneByOne(Ball):
        episode_length = 4

        def reset(self, sim, index, rng):
            sim.qpos[index] = rng.uniform(1, 2, 1)

    class AtOnce(OneByOne):
        def reset_many(self, sim, indices):
            sim.qpos[indices] = sim.uniform(indices, 1, 2, 1)

    assert_equal(play(AtOnce, 10), play(OneByOne, 10))


class ReadsOneMass(Ball):
    def observe(self, sim):
        return np.full((sim.nsim, 1), sim.model.body_mass[1])


class WritesAForce(Ball):
    def after_step(self, sim):
        sim.cfrc_ext[:] = 0


class WritesTerrainLate(Ball):
    assets = '<hfield name="land" nrow="4" ncol="4" size="1 1 .5 .1"/>'
    world = '<geom type="hfield" hfield="land"/>' + BALL.format("0 0 .7")

    def after_step(self, sim):
        sim.model.hfield_data[:] = 0.1


class GivesOneReward(Ball):
    def reward(self, sim):
        return sim.qpos.sum()


MISUSES = {
    ReadsOneMass: r'observe\(\).*sim.model.body_mass differs.*sim.expand\("body_mass"\)',
    WritesAForce: r"after_step\(\).*read-only",
    WritesTerrainLate: r"after_step\(\).*own_terrains = True",
    GivesOneReward: r"reward\(\) returned the shape \(\)",
}


@pytest.mark.parametrize("task", MISUSES)
@pytest.mark.parametrize(
    "back_end", ["batch", "dummy", pytest.param("shmem", marks=pytest.mark.slow)]
)
def test_a_misuse_is_refused_with_its_method_and_its_fix(task, back_end):
    def use():
        with closing(sm.make_vec_env(task, 2, vec_env=back_end, randomize=MASSES)) as venv:
            venv.reset()
            venv.step(np.zeros((2, 1)))

    with pytest.raises(ConfigError, match=MISUSES[task]):
        use()


@pytest.mark.parametrize("task", [Ball, "dmc-cheetah-run", "Hopper-v5"])
def test_a_closed_batch_frees_its_simulations_and_its_model(task):
    with closing(sm.make_vec_env(task, 2, vec_env="batch", randomize=MASSES)) as venv:
        venv.reset(), venv.step(np.zeros((2, *venv.action_space.shape))), sm.get_state(venv)
        sim = venv.unwrapped.episodes.simulator.sim
    alive = weakref.ref(sim), weakref.ref(sim.model)
    del venv, sim
    gc.collect()
    assert [each() for each in alive] == [None, None]


def test_a_write_of_the_first_value_to_a_field_that_differs_is_not_lost_in_silence(play):
    class Restored(Ball):
        def after_step(self, sim):
            sim.model.body_mass[1] = 1

    with pytest.raises(ConfigError, match=r"after_step.*sim.expand"):
        play(Restored, randomize=MASSES)


def test_an_attribute_named_episodes_is_the_users_own():
    class Counting(gymnasium.Wrapper):
        episodes = 7

    with closing(sm.make_vec_env(lambda: Counting(gymnasium.make("Pendulum-v1")), 2)) as venv:
        assert venv.get_attr("episodes") == [7, 7]


def test_without_a_curriculum_a_constructor_gets_a_keyword_named_level():
    class Staged(Ball):
        def __init__(self, **kwargs):
            self.mode = kwargs["level"]

    assert sm.make_env(Staged, env_kwargs={"level": "hard"}).get_wrapper_attr("task").mode == "hard"


def test_an_objects_value_that_is_not_drawn_can_be_read_from_the_model(play):
    class Reader(Ball):
        def observe(self, sim):
            return np.full(sim.nsim, sim.model.geom(1).friction[1])

    drawn = {"geom_friction": {"range": [0.5, 2]}}
    np.testing.assert_allclose(play(Reader, 1, randomize=drawn), 0.005)
