"""The prioritized buffer of the manual."""

import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch

import sb3_mujoco as sm
from tests.support import ROOT, assert_same_run, tiny
from tests.test_docs import blocks
from tests.training.test_resume import interrupt
from tests.user_code import HOOK


@pytest.fixture
def buffer_class(own_modules):
    (code,) = (x for x in blocks(ROOT / "docs/own_algorithm.md", "python") if "def draw" in x)
    Path("priorities.py").write_text(code)
    return runpy.run_path("priorities.py")["PrioritizedBuffer"]


@pytest.mark.parametrize("kind", ["compiled", "eager"])
def test_the_loss_has_the_importance_weights_and_the_buffer_gets_the_errors(buffer_class, kind):
    env = sm.make_vec_env("Pendulum-v1", n_envs=2)
    model = sm.TD3(
        "MlpPolicy",
        env,
        replay_buffer_class=buffer_class,
        buffer_size=64,
        learning_starts=16,
        batch_size=8,
        target_policy_noise=0.0,
        policy_kwargs={"net_arch": [8]},
        precision="fp32",
        update_kind=kind,
        device="cpu",
        seed=0,
    ).learn(40)
    buffer = model.replay_buffer
    leaves = buffer.priorities.ravel()
    for _ in range(4):
        state = np.random.get_state()
        indices, _ = buffer.draw(8)
        np.random.set_state(state)
        weights = (leaves[indices] / leaves[indices].min()) ** -buffer.beta
        assert weights.min() < 0.99
        at = divmod(indices, 2)
        now, actions, later = (
            torch.tensor(x[at])
            for x in (buffer.observations, buffer.actions, buffer.next_observations)
        )
        with torch.no_grad():
            next_values = torch.cat(model.critic_target(later, model.actor_target(later)), 1)
            targets = buffer.rewards[at] + model.gamma * next_values.amin(1).numpy()
            errors = torch.cat(model.critic(now, actions), 1).numpy().T - targets

        model.train(1, 8)

        loss = model.logger.name_to_value["train/critic_loss"]
        assert loss == pytest.approx(np.mean(weights * (errors**2).sum(0)), rel=1e-5)
        priorities = (abs(errors).mean(0) + 1e-6) ** buffer.alpha
        np.testing.assert_allclose(leaves[indices], priorities, rtol=1e-4)
        assert buffer.roots.sum() == pytest.approx(leaves.sum())
    assert model.active_update == kind


def test_it_draws_in_proportion_to_the_priorities(buffer_class):
    space = gymnasium.spaces.Box(0, 1, (1,))
    buffer, places = buffer_class(3000, space, space, alpha=1), np.array([0, 31, 32, 1024, 2999])
    buffer.update_priorities(places, np.arange(1, 6))
    np.random.seed(0)
    drawn, counts = np.unique(buffer.draw(30_000)[0], return_counts=True)
    assert drawn.tolist() == places.tolist()
    np.testing.assert_allclose(counts, 2000 * np.arange(1, 6), rtol=0.06)


def test_it_resumes_exactly_after_it_has_filled_up(buffer_class, hook, messages):
    config = tiny(
        replay_buffer_class="priorities.PrioritizedBuffer", buffer_size=50, n_envs=2, callback=HOOK
    )
    run = sm.resume(interrupt(config, hook, 70), trust=True)
    assert_same_run(run, sm.train(config))
    assert run.metadata["update"] == "compiled"
    assert [text for text in messages() if "resume" in text] == []
