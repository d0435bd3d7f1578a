import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from stable_baselines3.common.noise import OrnsteinUhlenbeckActionNoise
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import sb3_mujoco as sm
from sb3_mujoco.build.learner import build_learner
from sb3_mujoco.errors import DivergedError, RunError
from sb3_mujoco.resolve.plan import Plan
from sb3_mujoco.runs.folder import create_run
from sb3_mujoco.training.teaching import load_teacher
from tests.support import EVERY_ALGORITHM, assert_equal, assert_same_run, stored, table, tiny
from tests.user_code import COUNTER, HOOK, Explode, NanRewards


def trained_model(config, hook):
    """The model in memory, and its run."""
    models = []
    hook(models.append)
    run = sm.train(config)
    return models[0], run


@pytest.mark.parametrize("algo", EVERY_ALGORITHM)
def test_a_run_equals_sb3s_own_learn_and_replays_its_logged_score(algo):
    config = tiny(algo, n_timesteps=192, learning_rate="lin_1e-3", normalize=True)
    run = sm.train(config)
    agent = sm.load_agent(run)
    plan = Plan.of(config)
    with build_learner(plan, load_teacher(plan)) as learner:  # no evaluation, no checkpoint
        learner.model.learn(192)
    assert_equal(agent.model.policy.state_dict(), learner.model.policy.state_dict())
    assert agent.evaluate().mean_return == run.evaluations[-1]["mean_return"]


def test_the_folder_has_the_documented_files_and_logs():
    run = sm.train(tiny(action_repeat=2, episode_length=50, save_freq=64, gradient_steps=1))
    assert run.path == Path("logs/sac/dmc-cartpole-swingup_1")
    assert (run.status, run.checkpoints) == ("finished", [64, 128])
    assert {"format": 4, "seed": 3, "vec_env": "batch"}.items() <= run.metadata.items()
    header = (run.path / "evaluations.csv").read_text().splitlines()[0]
    assert header == "timesteps,frames,wall_seconds,mean_return,std_return"
    assert [(row["timesteps"], row["frames"]) for row in run.evaluations] == [(64, 128), (128, 256)]
    assert [row["timesteps"] for row in table(run, "episodes")] == ["25", "50", "75", "100", "125"]
    assert float(table(run, "progress")[-1]["train/n_updates"]) == 128 - 40
    board = EventAccumulator(str(run.path / "tensorboard")).Reload()
    logged = [event.value for event in board.Scalars("eval/mean_return")]
    assert logged == pytest.approx([row["mean_return"] for row in run.evaluations])


def test_a_drawn_seed_is_recorded_and_repeats_the_run():
    first, other = sm.train(tiny(seed=None)), sm.train(tiny(seed=None))
    options = {key: first.metadata[key] for key in ("seed", "eval_freq", "eval_episodes")}
    again = sm.train(sm.load_config("sac", "cartpole-swingup", first.config_file, **options))
    assert_same_run(first, again)
    assert table(first, "episodes")[0]["return"] != table(other, "episodes")[0]["return"]


@pytest.mark.parametrize("algo", ["sac", "ppo"])
def test_returns_are_raw_and_env_kwargs_reach_both_envs(algo):
    run = sm.train(tiny(algo, COUNTER, normalize=True, env_kwargs={"reward": 3}))
    assert {float(row["return"]) for row in table(run, "episodes")} == {30}
    assert {row["mean_return"] for row in run.evaluations} == {30}


def test_the_buffer_holds_raw_stacked_rows_under_normalization(hook):
    config = tiny("sac", COUNTER, normalize=True, frame_stack=2, gamma=0.9, callback=HOOK)
    model, run = trained_model(config, hook)
    assert model.replay_buffer.observations[:3, 0].tolist() == [[1, 1], [1, 2], [2, 3]]
    assert model.get_vec_normalize_env().gamma == 0.9
    assert sm.load_agent(run, trust=True).evaluate().returns == [10]


def test_a_time_limit_bootstraps_and_a_termination_does_not(hook):
    def dones(**env):
        model, _ = trained_model(tiny("sac", n_steps=1, callback=HOOK, **env), hook)
        return model.replay_buffer.sample(500).dones.sum()

    assert dones(env="dmc-cartpole-swingup") == 0
    assert dones(env=COUNTER, env_kwargs={"terminates": True}) > 0


def test_dict_observations_get_n_step_returns_and_uint8_images(hook):
    options = {"normalize": {"norm_reward": False}, "env_kwargs": {"as_dict": True}}
    config = tiny("sac", COUNTER, n_timesteps=42, n_steps=3, gamma=0.5, callback=HOOK, **options)
    batch = trained_model(config, hook)[0].replay_buffer.sample(200)
    assert batch.observations["image"].dtype == torch.uint8
    assert set(batch.rewards.flatten().tolist()) == {1.75, 1.5, 1}


def test_noise_and_schedules_reach_the_model(hook):
    noise = {"noise_type": "ornstein-uhlenbeck", "noise_std": 0.3}
    model, _ = trained_model(tiny("td3", learning_rate="lin_4e-4", callback=HOOK, **noise), hook)
    assert isinstance(model.action_noise, OrnsteinUhlenbeckActionNoise)
    assert model.action_noise._sigma.tolist() == [0.3]
    assert model.lr_schedule(0.25) == pytest.approx(1e-4)


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [("lin_5e-3_1e-3", [5e-3, 11e-3 / 3, 1e-3]), ("cos_5e-3_1e-3", [5e-3, 4e-3, 1e-3])],
)
def test_a_schedule_goes_from_its_start_to_its_end(schedule, rates):
    model = sm.load_agent(sm.train(tiny(learning_rate=schedule))).model
    assert [model.lr_schedule(left) for left in (1, 2 / 3, 0)] == pytest.approx(rates)


def test_diverged_physics_is_counted_and_training_goes_on(messages):
    run = sm.train(tiny(normalize=True, env_wrapper={Explode: {"every": 30}}))
    assert (run.status, run.metadata["physics_diverged"]) == ("finished", 4)
    assert sum(int(row["physics_diverged"]) for row in table(run, "episodes")) == 4
    assert sum("physics diverged" in message for message in messages()) == 1
    assert np.isfinite(stored(run)["normalization"]["observations/var"]).all()


@pytest.mark.parametrize("algo", ["sac", "td3", "tqc", "ppo", "a2c", "trpo"])
def test_a_nan_stops_training_and_the_last_good_checkpoint_stays(algo):
    config = tiny(algo, n_timesteps=512, save_freq=64, env_wrapper={NanRewards: {"after": 70}})
    with pytest.raises(DivergedError, match=r"at timestep \d+.*checkpoint at \d+ is kept.*Try"):
        sm.train(config)
    run = sm.Run(next(Path("logs", algo).iterdir()))
    assert run.status == "failed"
    assert all(weights.isfinite().all() for weights in stored(run)["policy.pth"].values())


def test_runs_that_start_in_the_same_instant_get_their_own_folders():
    metadata = {"algo": "sac", "env": "Hopper-v5"}
    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(lambda _: create_run(Path("logs"), "", metadata), range(16)))
    for _, lock in made:
        lock.close()
    assert {run.path.name for run, _ in made} == {f"Hopper-v5_{n}" for n in range(1, 17)}


def test_training_leaves_the_process_as_it_was():
    before = torch.get_num_threads(), signal.getsignal(signal.SIGINT)
    sm.train(tiny(num_threads=2))
    assert (torch.get_num_threads(), signal.getsignal(signal.SIGINT)) == before


def test_fine_tuning_starts_from_the_weights_and_statistics():
    source = sm.train(tiny())
    run = sm.train(tiny(env="cartpole-balance", trained_agent=source.path, n_timesteps=10, seed=9))
    assert run.checkpoints == [10]
    assert_equal(stored(run)["policy.pth"], stored(source)["policy.pth"])
    counts = [stored(r)["normalization"]["observations/count"] for r in (source, run)]
    assert counts[1] == pytest.approx(counts[0] + 11)


def test_fine_tuning_on_other_spaces_is_refused_with_both_shapes():
    source = sm.train(tiny())
    with pytest.raises(RunError, match=r"\(5,\).*\(17,\)"):
        sm.train(tiny(env="cheetah-run", trained_agent=source.path))
    assert list(source.path.parent.iterdir()) == [source.path]
