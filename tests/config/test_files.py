"""Hyperparameter files as people save and type them."""

import time
from pathlib import Path

import pytest
import yaml

import sb3_mujoco as sm
from sb3_mujoco.errors import ConfigError

CLEAN = """\
dmc-cheetah-run:
  n_timesteps: 20000
  learning_rate: 0.001
  normalize: true
  policy_kwargs:
    net_arch: [64, 64]
"""
NETWORK = "policy_kwargs:\n    net_arch: [64, 64]"


def load(content, env="dmc-cheetah-run", **overrides):
    Path("my.yml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return sm.load_config("sac", env, "my.yml", **overrides)


def test_a_clean_file_gives_its_values_and_none_of_the_presets():
    config = load(CLEAN)
    assert (config.n_timesteps, config.action_repeat, config.n_envs) == (20000, 1, 1)
    assert config.algo_kwargs == {"learning_rate": 0.001, "policy_kwargs": {"net_arch": (64, 64)}}
    assert config.normalize.norm_obs


SAME = {
    "exponents": CLEAN.replace("20000", "2e4").replace("0.001", "1e-3"),
    "underscores and case": CLEAN.replace("20000", "20_000").replace("dmc-cheetah", "DMC-Cheetah"),
    "zoo tags": CLEAN.replace("20000", "!!float 2e4").replace("0.001", "!!float 1e-3"),
    "zoo dict": CLEAN.replace(NETWORK, 'policy_kwargs: "dict(\n    net_arch=[64, 64],\n  )"'),
    "windows": ("\ufeff# réglages\n" + CLEAN).replace("\n", "\r\n"),
    "utf-16": CLEAN.encode("utf-16"),
    "accents in a comment": ("# réglages\n" + CLEAN).encode(),
    "quoted": CLEAN.replace("20000", "'20000'")
    .replace("0.001", '"1e-3"')
    .replace("true", '"True"'),
    "no-break spaces": CLEAN.replace(" ", "\u00a0"),
    "tab after the colon": CLEAN.replace(": 0.001", ":\t0.001\t# fast"),
    "loose env spelling": CLEAN.replace("dmc-cheetah-run", "cheetah_run"),
    "a key twice with one value": CLEAN + "  n_timesteps: 2e4\n",
    "document markers": f"---\n{CLEAN}...\n",
    "anchor": CLEAN.replace("dmc-cheetah-run:", "_a: &a") + "dmc-cheetah-run: {<<: *a}",
}


@pytest.mark.parametrize("name", SAME)
def test_another_way_to_write_it_resolves_the_same(name):
    assert load(SAME[name]).to_yaml() == load(CLEAN).to_yaml()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            NETWORK,
            """policy_kwargs: "dict(net_arch=open('ran', 'w'))\"""",
            "policy_kwargs.*never run",
        ),
        ("0.001", "!!python/object/apply:os.mkdir [ran]", "learning_rate.*tag"),
        ("0.001", "0,001", "line 3: learning_rate.*'0,001'"),
        ("64]\n", "64]\n  n_timesteps: 500\n", "'n_timesteps' is on line 2 and on line 7"),
        ("learning_rate", "learnin_rate", "line 3.*Did you mean 'learning_rate'"),
        ("net_arch", "net_ark", "Did you mean 'net_arch'"),
        ("normalize", "normalise", "Did you mean 'normalize'"),
        ("  normalize", "\tnormalize", "line 4: a tab"),
        ("  normalize: true", "normalize:", "line 4: 'normalize' is not under an env id"),
        ("20000", "1.5", "n_timesteps: expected a whole number"),
        ("20000", "20.000", "n_timesteps.*ambiguous"),
        ("20000", "20,000", "n_timesteps.*without commas"),
        ("20000", "0", "n_timesteps.*1"),
        ("0.001", ".nan", "learning_rate"),
        ("0.001", "-0.001", "learning_rate.*negative"),
        ("true", "{norm_ob: true}", "Did you mean 'norm_obs'"),
        ("[64, 64]", "[64, 0]", "net_arch: must be between 1 and 16,384"),
        ("[64, 64]", "[64, 64", "not valid YAML"),
        ("learning_rate: 0.001", "gamma: 99", "gamma: must be between 0 and 1"),
        ("learning_rate: 0.001", "seed: 1", "Use --seed"),
        ("net_arch: [64, 64]", "activation_fn: os.system", "not a subclass of torch.nn"),
        ("dmc-cheetah-run", "dmc-cheetah-rum", "no entry for dmc-cheetah-run.*Did you mean"),
        (CLEAN, "", "no entries"),
    ],
)
def test_a_mistake_is_refused_by_name_and_nothing_runs(old, new, message):
    with pytest.raises(ConfigError, match=message):
        load(CLEAN.replace(old, new))
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "#" * 1_000_001, "over 1 MB"),
        (
            "_0: &a0 [x]\n"
            + "".join(f"_{i}: &a{i} [{f'*a{i - 1}, ' * 9}]\n" for i in range(1, 12)),
            "aliases",
        ),
        ("dmc-cheetah-run: &a {policy_kwargs: *a}", "alias"),
        (CLEAN.replace(NETWORK, "policy_kwargs: dict(net_arch=[9**9**9])"), "policy_kwargs"),
    ],
    ids=["large", "expanding aliases", "circular alias", "huge power"],
)
def test_a_file_without_bound_is_refused_at_once(content, message):
    start = time.process_time()
    with pytest.raises(ConfigError, match=message):
        load(content)
    assert time.process_time() - start < 3


LAYERS = """\
default: {n_timesteps: 1, tau: 0.1}
dmc-cheetah-run: {batch_size: 3}
dmc-*: {n_timesteps: 2, batch_size: 1, gamma: 0.1, policy_kwargs: {net_arch: [8], n_critics: 3}}
"*-run": {batch_size: 2, gamma: 0.2}
"""


def test_globs_are_layered_in_file_order_and_then_the_exact_id():
    assert load(LAYERS, "dmc-walker-walk").algo_kwargs["gamma"] == 0.1
    assert load(LAYERS, "dmc-walker-run").algo_kwargs["batch_size"] == 2
    cheetah = load(LAYERS)
    assert (cheetah.n_timesteps, cheetah.algo_kwargs["gamma"]) == (2, 0.2)
    assert cheetah.algo_kwargs["batch_size"] == 3


def test_default_is_used_only_when_nothing_else_matches():
    assert "tau" not in load(LAYERS).algo_kwargs
    assert load(LAYERS, "Hopper-v5").algo_kwargs == {"tau": 0.1}


RULES = """
default: {n_timesteps: 1}
if actions > 6 and observations >= 27: {gamma: 0.1}
if observations > 100: {tau: 0.2}
dmc-* if period <= 0.01: {action_repeat: 2}
"""


@pytest.mark.parametrize(
    ("env", "changes", "expected"),
    [
        ("dmc-cheetah-run", {}, (2, {})),
        ("dmc-walker-walk", {}, (1, {})),
        ("Hopper-v5", {}, (1, {})),
        ("Ant-v5", {}, (1, {"gamma": 0.1, "tau": 0.2})),
        ("Ant-v5", {"env_kwargs.include_cfrc_ext_in_observation": False}, (1, {"gamma": 0.1})),
    ],
)
def test_a_rule_applies_by_the_sizes_and_the_period_of_the_task(env, changes, expected):
    Path("rules.yml").write_text(RULES)
    config = sm.load_config("sac", env, "rules.yml", **changes)
    assert (config.action_repeat, config.algo_kwargs) == expected


def test_a_rule_that_cannot_be_read_is_refused_with_its_line():
    with pytest.raises(ConfigError, match=r"line 3: cannot read `if arms > 6 and.*actions, period"):
        load(RULES.replace("actions", "arms"))


def test_an_override_replaces_a_whole_value_and_a_dotted_one_a_field():
    whole = load(LAYERS, policy_kwargs={"net_arch": [4]})
    field = load(LAYERS, **{"policy_kwargs.net_arch": [4]})
    assert whole.algo_kwargs["policy_kwargs"] == {"net_arch": (4,)}
    assert field.algo_kwargs["policy_kwargs"] == {"net_arch": (4,), "n_critics": 3}


def test_a_resolved_config_is_plain_yaml_and_resolves_to_itself():
    text = load(
        CLEAN,
        learning_rate="lin_3e-4",
        train_freq=(1, "episode"),
        policy_kwargs="dict(activation_fn=nn.Tanh, net_arch=[32] * 2)",
        env_kwargs={"camera": "1e3"},
        env_wrapper=[{"gymnasium.wrappers.TimeLimit": {"max_episode_steps": 5}}],
    ).to_yaml()
    entry = yaml.safe_load(text)["dmc-cheetah-run"]
    assert entry["policy_kwargs"] == {"activation_fn": "torch.nn.Tanh", "net_arch": [32, 32]}
    assert load(text).to_yaml() == text


def test_a_config_cannot_be_changed():
    config = load(CLEAN)
    with pytest.raises(ValueError, match="frozen"):
        config.n_timesteps = 1
    with pytest.raises(TypeError, match="cannot be changed"):
        config.algo_kwargs["policy_kwargs"]["net_arch"] = []


def test_a_file_that_cannot_be_decoded_is_refused_with_its_line():
    Path("old.yml").write_bytes("# settings\n# réglages\n".encode("latin-1"))
    with pytest.raises(ConfigError, match="line 2: not UTF-8 text"):
        sm.load_config("sac", "Hopper-v5", "old.yml")


def test_each_file_is_laid_on_those_before_it(cli):
    Path("a.yml").write_text("dmc-*: {n_timesteps: 9, gamma: 0.5, tau: 0.5}")
    Path("b.yml").write_text("default: {gamma: 0.7}")
    out = cli("train --algo sac --env cheetah-run --dry-run -conf a.yml -conf b.yml").out
    assert {"  gamma: 0.7", "  tau: 0.5", "  n_timesteps: 9"} <= set(out.splitlines())
    assert "n_steps" not in out


@pytest.mark.parametrize(
    ("entry", "keeps"),
    [
        ("search: {gamma: [0.9, 0.99]}", True),
        ("randomize: {action_delay: 1}, eval_env_kwargs: {randomize: false}", True),
        ("keep_presets: true, gamma: 0.5", True),
        ("keep_presets: false, search: {gamma: [0.9]}", False),
        ("gamma: 0.5", False),
    ],
)
def test_a_file_that_is_no_recipe_keeps_the_presets(entry, keeps):
    Path("mine.yml").write_text(f"default: {{{entry}}}")
    config = sm.load_config("sac", "dmc-cheetah-run", "mine.yml", n_timesteps=5)
    assert (config.action_repeat == 2) == keeps
