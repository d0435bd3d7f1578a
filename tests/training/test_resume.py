"""An interruption leaves no trace: the unbroken run is the truth."""

import shutil
import signal
from pathlib import Path

import pytest

import sb3_mujoco as sm
from sb3_mujoco.errors import ConfigError, Interrupted
from tests.support import assert_same_run, table, tiny
from tests.user_code import COUNTER, HOOK, Counter, Encoder, GlobalNoise, signal_at

NOISE = {"noise_type": "ornstein-uhlenbeck", "noise_std": 0.2}
OWN = {"sac": {"n_steps": 3, "buffer_size": 90}, "td3": NOISE, "ddpg": NOISE}


def interrupt(config, hook, timesteps, number=signal.SIGTERM):
    hook(signal_at(timesteps, number))
    with pytest.raises(Interrupted) as stop:
        sm.train(config, resume=True)
    hook()
    assert stop.value.exit_status == 128 + number
    return sm.Run(stop.value.path)


def check_exact(hook, algo, env, *, stops=(70,), **changes):
    settings = {
        "n_timesteps": 192,
        "learning_rate": "lin_1e-3",
        "callback": HOOK,
        "log_interval": 1,
        "normalize": True,
        "frame_stack": 2,
        **OWN.get(algo, {}),
        **changes,
    }
    config = tiny(algo, env, **settings)
    for timesteps in stops:
        run = interrupt(config, hook, timesteps)
        assert run.status == "interrupted"
        assert timesteps <= run.checkpoints[-1] < config.n_timesteps
    sm.resume(run, trust=True)
    unbroken = sm.train(tiny(algo, env, **{**settings, "vec_env": "dummy"}))
    assert_same_run(run, unbroken)


@pytest.mark.parametrize(("env", "n_envs"), [("dmc-reacher-easy", 1), ("Ant-v5", 3)])
@pytest.mark.parametrize("algo", ["sac", "td3", "ppo", "ppo_lstm"])
def test_a_resumed_run_equals_an_unbroken_one(algo, env, n_envs, hook):
    check_exact(hook, algo, env, n_envs=n_envs)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algo", "env", "n_envs"),
    [
        ("sac", "dmc-reacher-easy", 2),
        ("td3", "Ant-v5", 1),
        ("ppo", "Ant-v5", 2),
        ("ppo_lstm", "dmc-reacher-easy", 1),
    ],
)
def test_so_does_one_whose_envs_are_in_workers(algo, env, n_envs, hook):
    check_exact(hook, algo, env, n_envs=n_envs, vec_env="subproc")


@pytest.mark.parametrize("algo", ["ddpg", "tqc", "dqn", "qrdqn", "crossq", "a2c", "trpo", "ars"])
def test_so_does_every_other_algorithm(algo, hook):
    check_exact(hook, algo, "dmc-finger-turn_easy")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algo", "changes"),
    [
        ("sac", {"stops": (10, 45, 100, 170)}),
        ("sac", {"use_sde": True, "train_freq": 8, "gradient_steps": 2}),
        ("sac", {"precision": "bf16", "n_timesteps": 90}),
        ("ppo", {"use_sde": True, "sde_sample_freq": 4}),
        ("td3", {"train_freq": (1, "episode"), "gradient_steps": -1}),
        (
            "td3",
            {
                "optimize_memory_usage": True,
                "n_steps": 1,
                "buffer_size": 50,
                "replay_buffer_kwargs": {"handle_timeout_termination": False},
            },
        ),
    ],
    ids=["many stops", "gsde", "bf16", "on-policy gsde", "episodic", "lean buffer"],
)
def test_and_other_settings(algo, changes, hook):
    check_exact(hook, algo, "dmc-walker-walk", **changes)


@pytest.mark.gl
@pytest.mark.parametrize(
    ("env", "mode"), [("dmc-reacher-easy", "video_hard"), ("Hopper-v5", "color_hard")]
)
@pytest.mark.thorough("Hopper")
def test_and_every_env_key_at_once(env, mode, hook):
    check_exact(
        hook,
        "dqn",
        env,
        n_timesteps=96,
        n_envs=2,
        action_repeat=2,
        delay_reward=3,
        reward_scale=5,
        pixels={"size": 36, "quality": "fast", "with_state": True},
        distractors={"mode": mode, "noise_dims": 2, "noise_scale": [1, 2]},
    )


@pytest.mark.gl
def test_and_an_encoder_in_shared_memory_workers(hook):
    pixels = {"size": 16, "quality": "fast"}
    check_exact(
        hook,
        "sac",
        "dmc-reacher-easy",
        n_timesteps=96,
        n_envs=3,
        pixels=pixels,
        encoder=Encoder,
        vec_env="shmem",
    )


@pytest.mark.parametrize("vec_env", ["dummy", pytest.param("shmem", marks=pytest.mark.slow)])
def test_code_that_draws_from_the_global_streams_repeats_resumes_and_replays(vec_env, hook):
    keys = {"n_timesteps": 192, "n_envs": 2, "callback": HOOK, "env_wrapper": GlobalNoise}
    config = tiny(vec_env=vec_env, **keys)
    run = sm.resume(interrupt(config, hook, 70), trust=True)
    assert_same_run(run, sm.train(config))
    logged = run.evaluations[-1]["mean_return"]
    assert sm.load_agent(run, trust=True).evaluate().mean_return == pytest.approx(logged)


def test_sigint_saves_too_and_a_moved_run_resumes(hook):
    config = tiny(callback=HOOK)
    run = interrupt(config, hook, 70, signal.SIGINT)
    moved = sm.resume(shutil.move(run.path, "else where"), trust=True)
    assert_same_run(moved, sm.train(config))


def test_log_rows_past_the_checkpoint_are_dropped_and_not_doubled(hook):
    def crash(model):
        if model.num_timesteps == 120:
            raise MemoryError

    config = tiny(callback=HOOK, log_interval=1)
    hook(crash)
    with pytest.raises(MemoryError):
        sm.train(config)
    hook()
    run = sm.Run(Path("logs/sac/dmc-cartpole-swingup_1"))
    assert (run.checkpoints, table(run, "episodes")[-1]["timesteps"]) == ([64], "100")
    with (run.path / "episodes.csv").open("a") as log:
        log.write("125,12")
    assert_same_run(sm.resume(run, trust=True), sm.train(config))


def test_a_larger_budget_extends_a_finished_run_and_the_same_does_nothing():
    run = sm.train(tiny(learning_rate=1e-3))
    files = {file: file.read_bytes() for file in run.path.rglob("*") if file.is_file()}
    assert sm.train(tiny(learning_rate=1e-3), resume=True) == sm.resume(run) == run
    assert files == {file: file.read_bytes() for file in run.path.rglob("*") if file.is_file()}
    sm.resume(run, n_timesteps=192)
    longer = sm.train(tiny(learning_rate=1e-3, n_timesteps=192))
    assert_same_run(run, longer, logs=("evaluations", "episodes"))


def test_a_worse_score_after_a_resume_does_not_replace_the_best(monkeypatch):
    run = sm.train(tiny("sac", COUNTER, keep_checkpoints=1, n_timesteps=64))
    monkeypatch.setattr(Counter, "reward", property(lambda _: 0.0, lambda *_: None), raising=False)
    sm.resume(run, trust=True, n_timesteps=256)
    assert [row["mean_return"] for row in run.evaluations] == [10, 0, 0, 0]
    assert run.checkpoints == [64, 256]
    assert sm.load_agent(run, "best", trust=True).timesteps == 64


@pytest.mark.parametrize(
    "change",
    [{"gamma": 0.5}, {"seed": 4}, {"n_envs": 2}, {"n_timesteps": 9}, {"vec_env": "envpool"}],
)
def test_a_setting_that_cannot_apply_is_refused_by_name(change, hook):
    run = interrupt(tiny(callback=HOOK), hook, 50)
    with pytest.raises(ConfigError, match=f"its {next(iter(change))} is"):
        sm.resume(run, trust=True, **change)
    assert (run.status, run.checkpoints) == ("interrupted", [50])


def test_so_is_an_edit_of_the_stored_config():
    run = sm.train(tiny(n_timesteps=2))
    run.config_file.write_text(run.config_file.read_text().replace("n_envs: 1", "n_envs: 2"))
    with pytest.raises(ConfigError, match="its n_envs is 1, not 2"):
        sm.resume(run, n_timesteps=4)


@pytest.mark.slow
def test_a_bare_resume_finds_its_own_run_among_others(hook):
    configs = [tiny(callback=HOOK, **c) for c in ({}, {"seed": 4}, {"seed": None}, {"tau": 0.1})]
    runs = [interrupt(config, hook, 10) for config in configs]
    assert len(set(runs)) == 4
    assert [sm.train(config, resume=True) for config in configs] == runs


def test_an_env_that_cannot_be_restored_starts_new_episodes_and_says_so_once(hook, messages):
    run = interrupt(tiny("sac", COUNTER, callback=HOOK, n_envs=2), hook, 48)
    models = []
    hook(models.append)
    sm.resume(run, trust=True)
    assert sum("New episodes start here" in message for message in messages()) == 1
    buffer = models[0].replay_buffer
    assert buffer.observations[22:26, 0, 0].tolist() == [3, 4, 1, 2]
    assert buffer.timeouts[22:26, 0].tolist() == [0, 1, 0, 0]  # No n-step return spans the cut.
    assert run.checkpoints[-1] == 128
