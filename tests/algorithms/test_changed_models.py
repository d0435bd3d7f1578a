"""A fast class never ignores a change to the model. Stock SB3, changed alike, is the truth."""

import copy

import numpy as np
import pytest
import sb3_contrib
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.callbacks import BaseCallback, EvalCallback
from torch import nn

import sb3_mujoco as sm
from tests.algorithms.parity import assert_close_weights
from tests.support import stored, tiny
from tests.user_code import HOOK

OFF_POLICY = {"learning_starts": 16, "batch_size": 16, "learning_rate": 3e-4}
ALGOS = {
    "sac": (sm.SAC, sb3.SAC, OFF_POLICY),
    "tqc": (sm.TQC, sb3_contrib.TQC, OFF_POLICY),
    "td3": (sm.TD3, sb3.TD3, OFF_POLICY),
    "ppo": (sm.PPO, sb3.PPO, {"n_steps": 8, "batch_size": 8, "n_epochs": 2}),
}


def build(cls, settings):
    shape = {"net_arch": [8, 8]}
    own = {"precision": "fp32"} if hasattr(cls, "gradient_step") else {}
    return cls(
        "MlpPolicy", "Pendulum-v1", seed=0, device="cpu", policy_kwargs=shape, **settings, **own
    )


def layers(model):
    """The hidden layers of the actor."""
    if isinstance(model, sb3.PPO):
        return model.policy.mlp_extractor.policy_net
    return model.actor.mu if isinstance(model, sb3.TD3) else model.actor.latent_pi


def owner(model):
    """Of the actor's optimizer."""
    return model.policy if isinstance(model, sb3.PPO) else model.actor


def new_optimizer(model):
    owner(model).optimizer = torch.optim.Adam(layers(model)[2].parameters())


def second_group(model):
    optimizer = owner(model).optimizer
    weight = optimizer.param_groups[0]["params"].pop()
    optimizer.add_param_group({"params": [weight], "weight_decay": 10.0})


def new_parameter(model):
    layers(model)[2].bias = nn.Parameter(torch.ones(8))


OF_STRUCTURE = {
    "frozen layer": lambda m: layers(m)[0].requires_grad_(False),
    "forward hook": lambda m: layers(m)[0].register_forward_hook(lambda *args: args[2] * 2),
    "gradient hook": lambda m: layers(m)[0].weight.register_hook(torch.neg),
    "optimizer hook": lambda m: owner(m).optimizer.register_step_pre_hook(
        lambda optimizer, *_: optimizer.zero_grad()
    ),
    "swapped activation": lambda m: layers(m).__setitem__(1, nn.Sigmoid()),
    "swapped layer": lambda m: layers(m).__setitem__(2, copy.deepcopy(layers(m)[2])),
    "replaced forward": lambda m: vars(layers(m)[1]).update(forward=torch.sin),
    "inserted dropout": lambda m: layers(m).__setitem__(1, nn.Dropout(0.5)),
    "new parameter": new_parameter,
    "new optimizer": new_optimizer,
    "second group": second_group,
}


def new_storage(model):
    for weight in model.policy.parameters():
        weight.data = weight.data * 0.5


def new_moments(model):
    for state in owner(model).optimizer.state.values():
        state["exp_avg"], state["step"] = -3 * state["exp_avg"], torch.tensor(500.0)


OF_VALUES = {
    "new moments": new_moments,
    "new storage": new_storage,
    "other betas": lambda m: owner(m).optimizer.param_groups[0].update(betas=(0.5, 0.9)),
    "other hyperparameters": lambda m: vars(m).update(
        tau=0.5, gamma=0.5, target_entropy=3.0, vf_coef=9.0, max_grad_norm=0.01, batch_size=4
    ),
}


def changed_twins(algo, change, *, learn_first):
    models = []
    *classes, settings = ALGOS[algo]
    for cls in classes:
        model = build(cls, settings)
        if learn_first:
            model.learn(24)
        change(model)
        models.append(model.learn(24 if learn_first else 32, reset_num_timesteps=False))
    return models


@pytest.mark.slow
@pytest.mark.parametrize("name", OF_STRUCTURE)
@pytest.mark.parametrize(
    ("algo", "learn_first"), [("sac", True), ("tqc", False), ("td3", False), ("ppo", True)]
)
def test_a_change_of_structure_gives_sb3s_result_compiled(algo, learn_first, name, messages):
    ours, theirs = changed_twins(algo, OF_STRUCTURE[name], learn_first=learn_first)
    assert_close_weights(ours, theirs)
    assert (ours.active_update, messages()) == ("compiled", [])


@pytest.mark.parametrize("name", OF_VALUES)
@pytest.mark.parametrize("algo", ALGOS)
def test_other_changes_do_so_too(algo, name, messages):
    assert_close_weights(*changed_twins(algo, OF_VALUES[name], learn_first=True))
    assert messages() == []


def test_a_layer_that_was_frozen_for_a_while_keeps_its_own_count_of_steps():
    def freeze_and_thaw(model):
        layers(model)[0].requires_grad_(False)
        model.learn(8, reset_num_timesteps=False)
        layers(model)[0].requires_grad_(True)

    assert_close_weights(*changed_twins("sac", freeze_and_thaw, learn_first=True))


def test_a_fixed_temperature_can_be_replaced():
    models = []
    for cls in (sm.SAC, sb3.SAC):
        model = build(cls, {**OFF_POLICY, "ent_coef": 0.1}).learn(24)
        model.ent_coef_tensor = torch.tensor(5.0)
        models.append(model.learn(16, reset_num_timesteps=False))
    assert_close_weights(*models)


def test_a_hook_for_looking_inside_is_called_and_costs_no_speed_afterwards(messages):
    model, seen = build(sm.SAC, OFF_POLICY), []
    with layers(model).register_forward_hook(lambda *args: seen.append(args[2].shape)):
        model.predict(np.zeros(3))
    assert seen == [(1, 8)]
    assert model.learn(20).active_update == "compiled"
    assert messages() == []


@pytest.mark.parametrize("method", ["_setup_model", "_create_aliases"])
def test_a_subclass_may_alter_the_networks_as_they_are_built(method):
    def altered(parent):
        def build_and_alter(self):
            getattr(parent, method)(self)
            layers(self)[1] = nn.Sigmoid()

        return type("Altered", (parent,), {method: build_and_alter})

    assert_close_weights(*(build(altered(cls), OFF_POLICY).learn(32) for cls in (sm.SAC, sb3.SAC)))


def own_train(self, gradient_steps, batch_size):
    sb3.SAC.train(self, gradient_steps, batch_size)


@pytest.mark.parametrize("train", [sb3.SAC.train, own_train])
def test_a_subclass_that_trains_as_sb3_does_is_told_what_it_drops(train, messages):
    build(type("Mine", (sm.SAC,), {"train": train}), {**OFF_POLICY, "policy_delay": 2}).learn(24)
    (message,) = messages()
    assert "no policy_delay" in message


def test_one_that_calls_our_train_is_told_nothing(messages):
    class Mine(sm.SAC):
        def train(self, gradient_steps, batch_size):
            super().train(gradient_steps, batch_size)

    assert build(Mine, {**OFF_POLICY, "policy_delay": 2}).learn(24)._n_updates == 8
    assert messages() == []


def test_an_own_loss_is_kept_where_fast_is_off():
    class Lazy(sm.TD3):
        def actor_loss(self, batch, actions):
            return 0 * actions.sum()

    model = build(Lazy, {**OFF_POLICY, "fast": False})
    before = copy.deepcopy(model.actor.state_dict())
    torch.testing.assert_close(model.learn(24).actor.state_dict(), before)
    assert model.active_update == "eager"


class ReadsLocals(BaseCallback):
    def _init_callback(self):
        self.seen = []

    def _on_step(self):
        self.seen += [self.locals[name].clone() for name in ("obs_tensor", "values", "log_probs")]
        return True

    def _on_rollout_end(self):
        self.seen += [self.locals["values"].clone(), torch.tensor(self.locals["dones"])]


def test_a_ppo_callback_finds_sb3s_locals_and_changes_no_result():
    settings, callbacks = ALGOS["ppo"][2], [ReadsLocals(), ReadsLocals()]
    ours, _ = (
        build(cls, settings).learn(16, c)
        for cls, c in zip((sm.PPO, sb3.PPO), callbacks, strict=True)
    )
    assert len(callbacks[0].seen) == 16 * 3 + 2 * 2
    torch.testing.assert_close(callbacks[0].seen, callbacks[1].seen)
    assert_close_weights(ours, build(sm.PPO, settings).learn(16), tolerance=0)


class HooksAtTheSecondRollout(BaseCallback):
    n_rollouts = 0

    def _on_rollout_start(self):
        self.n_rollouts += 1
        if self.n_rollouts == 2:
            OF_STRUCTURE["forward hook"](self.model)

    def _on_step(self):
        return True


def test_a_callback_may_change_the_model_as_a_rollout_starts():
    callbacks = {cls: HooksAtTheSecondRollout() for cls in (sm.PPO, sb3.PPO)}
    assert_close_weights(
        *(build(cls, ALGOS["ppo"][2]).learn(24, c) for cls, c in callbacks.items())
    )
    assert callbacks[sm.PPO].n_rollouts == 3


class Evaluates(EvalCallback):
    def __init__(self):
        env = sm.make_vec_env("dmc-cartpole-swingup", normalize=True, episode_length=5)
        super().__init__(env, eval_freq=30, n_eval_episodes=1, log_path="own", verbose=0)


@pytest.mark.parametrize("algo", ["sac", "ppo", "ars"])
def test_sb3s_eval_callback_works_with_normalization(algo):
    sm.train(tiny(algo, normalize=True, callback=Evaluates))
    assert np.load("own/evaluations.npz")["timesteps"][:2].tolist() == [30, 60]


@pytest.mark.parametrize("algo", ["sac", "ars"])
def test_a_callback_can_freeze_the_statistics(algo, hook):
    hook(lambda model: setattr(model.get_env(), "training", False))
    run = sm.train(tiny(algo, normalize=True, callback=HOOK))
    assert stored(run)["normalization"]["observations/count"] < 4
