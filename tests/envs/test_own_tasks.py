"""A user's Task. Raw MuJoCo is the truth for one env, and that env for the batch."""

import copy
import re
from pathlib import Path

import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import sb3_mujoco as sm
from sb3_mujoco.errors import ConfigError, SnapshotError
from tests.support import assert_equal, random_actions, rollout, tiny, whole_steps
from tests.user_tasks import XML, Busy, Cart

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:gymnasium")  # infinite bounds
RANDOMIZE = {
    "body_mass": {"scale": [0.5, 2]},
    "action_delay": [0, 2],
    "observation_noise": 0.1,
    "pushes": {"body": "pole", "force": 1, "every_seconds": 0.2},
}


def test_a_task_gives_the_trajectory_of_raw_mujoco_from_the_first_keyframe():
    env = sm.make_env(Cart, env_kwargs={"reset_noise": 0})
    model = mujoco.MjModel.from_xml_string(XML)
    mujoco.mj_resetDataKeyframe(model, data := mujoco.MjData(model), 0)
    mujoco.mj_forward(model, data)

    def seen():
        return np.concatenate([data.qpos, data.qvel, data.sensordata], dtype=np.float32)

    assert_equal(env.reset(seed=0)[0], seen())
    for number, action in enumerate(random_actions(env, 20), 1):
        data.ctrl = [2 + 6 * float(action[0]), action[1]]  # The second has no range.
        mujoco.mj_step(model, data, 4)
        observation, reward, terminated, truncated, info = env.step(action)
        assert_equal(observation, seen())
        terms = {"forward": data.qvel[0], "effort": -0.01 * (data.ctrl**2).sum(), "alive": 1}
        assert {name: info[f"reward_{name}"] for name in terms} == terms
        assert (reward, terminated, truncated) == (sum(terms.values()), False, number == 20)


def test_the_default_start_has_noise_of_the_stated_size():
    env = sm.make_env(Cart, seed=0)
    starts = np.array([env.reset()[0][:6] for _ in range(100)]) - [0.5, 0, 0.1, 0, 0, 0]
    assert (abs(starts).max(0) > 0.04).all()
    assert abs(starts).max() <= 0.05


@pytest.mark.gl
@pytest.mark.parametrize("task", [Cart, Busy])
def test_gymnasiums_checker_passes(task):
    check_env(sm.make_env(task).unwrapped)


@pytest.mark.parametrize("options", [{}, {"randomize": RANDOMIZE}, {"privileged": True}])
@pytest.mark.parametrize("other", ["batch", pytest.param("shmem", marks=pytest.mark.slow)])
def test_every_back_end_gives_the_episodes_of_single_envs(other, options):
    results = []
    for back_end in ("dummy", other):
        venv = sm.make_vec_env(Busy, 3, seed=1, vec_env=back_end, **options)
        results.append([venv.reset(), whole_steps(venv, random_actions(venv, 50))])
        venv.close()
    assert_equal(*results)
    ends = [info for step in results[0][1] for info in step[3] if "episode" in info]
    assert {info["TimeLimit.truncated"] for info in ends} == {True, False}


def test_with_action_repeat_the_terms_add_up_to_the_reward():
    for env, names in ((Cart, "forward effort alive"), ("Hopper-v5", "forward ctrl survive")):
        for back_end in ("dummy", "batch"):
            venv = sm.make_vec_env(env, 2, seed=0, action_repeat=3, vec_env=back_end)
            venv.reset()
            for _, rewards, _, infos, _ in whole_steps(venv, random_actions(venv, 20)):
                sums = [sum(info[f"reward_{name}"] for name in names.split()) for info in infos]
                np.testing.assert_allclose(sums, rewards, rtol=1e-5)


@pytest.mark.parametrize("source", ["batch", "dummy"])
@pytest.mark.parametrize("target", ["batch", "dummy"])
def test_a_snapshot_holds_all_that_a_task_keeps(source, target):
    from sb3_mujoco.runs.state_file import state_from_bytes, state_to_bytes

    options = {"randomize": RANDOMIZE, "privileged": True}
    first = sm.make_vec_env(Busy, 3, seed=1, vec_env=source, **options)
    first.reset()
    actions = random_actions(first, 30)
    for steps in (1, 8):
        whole_steps(first, actions[:steps])
        second = sm.make_vec_env(Busy, 3, seed=2, vec_env=target, **options)
        second.reset()
        sm.set_state(second, state_from_bytes(state_to_bytes(sm.get_state(first))))
        ours, theirs = whole_steps(second, actions), whole_steps(first, actions)
        assert_equal([step[:4] for step in ours], [step[:4] for step in theirs])


@pytest.mark.parametrize("back_end", ["batch", "dummy"])
def test_an_array_that_a_task_has_replaced_is_not_written_into(back_end):
    table = np.array([[1.0, 2.0], [3.0, 4.0]])

    class Choosing(Cart):
        gains, row = np.ones(2), 0

        def setup(self, sim):
            self.before = sim.qpos

        def reset(self, sim, index, rng):
            self.range = table[self.row]

        def after_step(self, sim):
            self.moved, self.before = sim.qpos - self.before, sim.qpos.copy()

        def reward(self, sim):
            return self.moved[:, 0] + self.range @ self.gains

    first, second = (sm.make_vec_env(Choosing, 3, seed=0, vec_env=back_end) for _ in range(2))
    task, actions = first.get_attr("task")[0], random_actions(first, 3)
    task.row, task.gains = 1, np.array([5.0, 6.0])
    first.reset(), whole_steps(first, actions)
    sm.set_state(second, sm.get_state(first))
    assert (table.tolist(), Choosing.gains.tolist()) == ([[1, 2], [3, 4]], [1, 1])
    assert_equal(whole_steps(second, actions), whole_steps(first, actions))


@pytest.mark.parametrize("back_ends", [("batch", "dummy"), ("dummy", "batch")])
def test_a_dict_by_index_and_an_array_of_the_class_move_between_back_ends(back_ends):
    class Aiming(Cart):
        direction = np.array([1.0, 0.0, 0.0])  # as long as the batch

        def setup(self, sim):
            self.goals = {}

        def reset(self, sim, index, rng):
            self.goals[index] = rng.random()

        def reward(self, sim):
            return np.array([self.goals[i] for i in range(sim.nsim)]) + self.direction.sum()

    first, second = (sm.make_vec_env(Aiming, 3, seed=0, vec_env=name) for name in back_ends)
    first.get_attr("task")[0].direction = np.array([2.0, 3.0, 0.0])
    first.reset()
    sm.set_state(second, sm.get_state(first))
    goals = [np.random.default_rng(seed).random() for seed in range(3)]
    np.testing.assert_allclose(second.step(np.zeros((3, 2)))[1], np.add(goals, 5), 1e-6)


def test_what_a_task_cannot_save_gets_advice_that_works():
    class Keeping(Cart):
        def setup(self, sim):
            self.pattern = re.compile("foot")

    with pytest.raises(SnapshotError, match=r"`pattern`.*make it a class attribute"):
        sm.get_state(sm.make_env(Keeping, seed=0))
    assert sm.get_state(sm.make_env(type("Fixed", (Cart,), {"pattern": re.compile("foot")})))


def test_a_copy_goes_on_as_the_env_does_and_leaves_it_alone():
    env = sm.make_env(Busy, seed=0)
    actions = random_actions(env, 25)
    rollout(env, actions[:3])
    assert_equal(rollout(copy.deepcopy(env), actions), rollout(env, actions))


def test_changes_to_a_single_envs_model_and_data_reach_its_simulation():
    env = sm.make_env(Cart, seed=0)
    env.unwrapped.model.opt.gravity[2] = 0
    env.unwrapped.data.qpos[1], env.unwrapped.data.qvel[1] = 3, 0
    assert env.step(np.array([-1 / 3, 0]))[0][1] == pytest.approx(3, abs=1e-3)


def test_a_callback_reaches_the_task_of_a_batch_without_slowing_it(messages):
    venv = sm.make_vec_env(Busy, 3, seed=0)
    assert venv.get_attr("task")[0].goal.shape == (3, 2)
    assert messages() == []


def test_env_kwargs_set_arguments_and_attributes():
    task = sm.make_env(Busy, env_kwargs={"limit": "1e-1", "gain": 2}).unwrapped.task
    assert (task.limit, task.gain, Busy.gain) == (0.1, 2, 1)
    with pytest.raises(ConfigError, match=r"no argument or attribute 'gian'. Did you mean 'gain'"):
        sm.make_env(Busy, env_kwargs={"gian": 2})


def test_a_divergence_ends_only_its_own_episode():
    venv = sm.make_vec_env(Busy, 2, seed=0, privileged=True)
    before = venv.reset()
    venv.unwrapped.episodes.simulator.sim.qvel[1] = 1e30
    after, _, dones, infos = venv.step(np.zeros((2, 2)))
    assert dones.tolist() == [False, True]
    assert_equal(infos[1]["terminal_observation"], before[1])
    assert np.isfinite(after).all()


MISTAKES = {
    "def reward(self, sim): return sim.qvel[0]": r"reward\(\) returned the shape \(3,\)",
    "def reward(self, sim): return sim.qvel.sum()": r"reward\(\) returned the shape \(\)",
    "def reward(self, sim): sim.qvel": r"reward\(\) returned nothing",
    "def reward(self, sim): return {'a': sim.qvel}": r"term 'a' of reward\(\) returned the shape",
    "def reward(self, sim): return {'a': 1, 'b': np.log(-sim.time)}": "NaN .* its term 'b'",
    "def reward(self, sim): return np.ones(sim.nsim)": r"reward\(\) never changes: it is 1",
    "def observe(self, sim): return np.concatenate([sim.qpos, sim.qvel])": r"observe\(\) returned",
    "def observe(self, sim): return sim.qpos / sim.ctrl[:, :1]": r"observe\(\) gave NaN",
    "def observe(self, sim): return np.random.rand(sim.nsim, 2)": "two results for one state",
    "def observe_privileged(self, sim): return [1]": r"observe_privileged\(\) returned a list",
    "def terminated(self, sim): return sim.body('carrt').xpos[:, 2] < 0": (
        r"line 5, in Mine.terminated\(\): the model has no body 'carrt'. Did you mean 'cart'"
    ),
    "def setup(self, sim): sim.model.geom('flor')": r"in Mine.setup\(\): KeyError.*flor",
    "def terminated(self, sim): return sim.qpos[:, 0] > 0": "already true at the start",
    "def terminated(self, sim): return sim.qpos[:, 0]": "must give True or False",
    "def success(self, sim): return sim.time < 1 or sim.time > 2": r"Mine.success\(\).*use &, \|",
    "def reset(self, sim, index, rng): sim.qvel[index] = np.nan": r"NaN",
    "def act(self, sim, controls): sim.qfrc_applied[:] = 1e15": "the physics diverges",
    "def reset_many(self, sim, indices): sim.model.dof_damping[0] = sim.rngs[0].random()": (
        r"reset_many\(\) changes sim.model.*sim.expand"
    ),
    "def info(self, sim): sim.qvel": r"info\(\) must return a dict",
    "def control_ranges(self, model): return [[0, 1]] * 3": r"gives 3 actions.*Override act\(\)",
    "control_timestep = 0.012": r"not a multiple .* 0.005. Set it to 0.01 or 0.015",
    "control_timestep = 0.001": "Set it to 0.005,",
    "episode_length = 0": "episode_length: expected at least 1",
    "build = sm.Task.build": "it has no model. Set xml",
    "build, xml = sm.Task.build, 'gone.xml'": "there is no file .*gone.xml",
    "build, xml = sm.Task.build, 'broken.xml'": "cannot load broken.xml. XML",
    "build, xml = sm.Task.build, 'passive.xml'": "has no actuators",
    "reward = sm.Task.reward": r"needs the method reward\(self, sim\)",
}


def write_task(body):
    Path("broken.xml").write_text("<mujoco><worldbody></mujoco>")
    Path("passive.xml").write_text(XML.partition("<actuator>")[0] + "</mujoco>")
    imports = "import numpy as np\nimport sb3_mujoco as sm\nfrom tests.user_tasks import Cart\n"
    Path("mine.py").write_text(f"{imports}class Mine(Cart):\n    {body}\n")


@pytest.mark.parametrize(("body", "message"), MISTAKES.items())
def test_a_mistake_is_named_before_anything_is_written(own_modules, body, message):
    write_task(body)
    with pytest.raises(ConfigError, match=message):
        sm.train(tiny(env="mine.py:Mine"))
    assert not Path("logs").exists()


def test_a_reward_that_is_declared_sparse_trains(own_modules):
    write_task("has_sparse_reward = True\n    def reward(self, sim): return sim.qpos[:, 0] > 99")
    assert sm.train(tiny(env="mine.py:Mine")).evaluations[-1]["mean_return"] == 0


@pytest.mark.parametrize(
    ("body", "meant"),
    [
        ("episode_lenght = 10", "episode_length"),
        ("def after_steps(self, sim): pass", "after_step"),
        ("def control_range(self, model): pass", "control_ranges"),
        ("reset_noises = 1\n    def setup(self, sim): self.x = self.reset_noises", None),
        ("def set_difficulty(self, level): pass", None),
    ],
)
def test_a_misspelled_override_is_named(own_modules, messages, body, meant):
    write_task(body)
    sm.train(tiny(env="mine.py:Mine", n_timesteps=1))
    hints = [text.partition("nothing. ")[2] for text in messages() if "overrides nothing" in text]
    assert set(hints) == ({f"Did you mean '{meant}'?"} if meant else set())


def test_settings_beside_a_task_that_are_not_used_are_named(own_modules, messages):
    write_task("pass")
    Path("mine.yml").write_text("Other: {keep_presets: true}")
    with pytest.raises(ConfigError, match="Add one named `Mine`"):
        sm.load_config("sac", "mine.py:Mine", "mine.yml")
    assert messages() == []
    sm.load_config("sac", "mine.py:Mine")
    assert messages() == ["mine.yml is not used. To use it, name it with --conf-file."]
