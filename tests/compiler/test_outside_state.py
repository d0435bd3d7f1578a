"""State that no attribute of an object reports: of modules, functions, tensors and generators."""

import cProfile
import gc
import os
import pstats
import signal
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch

from sb3_mujoco.compiler.tracing.recorder import Recorder
from sb3_mujoco.training.signals import stop_on_signals
from tests.compiler.compiling import step_of, traced

SETTINGS = types.ModuleType("outside_settings")
NAME = "weight"
TAGGED = torch.zeros(())


def imports():
    import outside_settings

    return outside_settings.weight


def imports_from():
    from outside_settings import weight

    return weight


def has_an_attribute():
    return has_an_attribute.weight


def adds_to_a_module():
    SETTINGS.calls = getattr(SETTINGS, "calls", 0) + 1
    return SETTINGS.calls


def rewinds():
    state = torch.get_rng_state()
    drawn = torch.rand(())
    torch.set_rng_state(state)
    return drawn


@pytest.fixture
def results(monkeypatch):
    """Of a step that multiplies by what `read` gives. All that it may read changes halfway."""
    monkeypatch.setitem(sys.modules, SETTINGS.__name__, SETTINGS)

    def of(read, kind):
        torch.manual_seed(0)
        for name in ("late", "calls"):
            vars(SETTINGS).pop(name, None)
        x, found = torch.ones(2), []
        step = step_of(lambda: x * read(), kind)
        for weight in (1.0, 2.0):
            SETTINGS.weight = has_an_attribute.weight = TAGGED.weight = weight
            monkeypatch.setenv("OUTSIDE_WEIGHT", str(weight))
            found += [step().tolist() for _ in range(3)]
            SETTINGS.late = 5.0
        return found, step.active_kind

    return of


FOLLOWED = {
    "an import in the step": imports,
    "a name that is imported in the step": imports_from,
    "getattr of a module": lambda: getattr(SETTINGS, NAME),
    "a default for getattr": lambda: getattr(SETTINGS, "late", 1.0),
    "an attribute of a function": has_an_attribute,
    "an attribute of a tensor": lambda: TAGGED.weight,
    "the environment": lambda: float(os.environ.get("OUTSIDE_WEIGHT", "0")),
}


@pytest.mark.parametrize("name", FOLLOWED)
def test_a_change_is_followed(name, results, messages):
    truth, _ = results(FOLLOWED[name], "eager")
    assert truth[0] != truth[-1]
    assert (results(FOLLOWED[name], "compiled"), messages()) == ((truth, "compiled"), [])


@pytest.mark.parametrize(
    ("words", "read"),
    [
        ("calls `globals`", lambda: globals()["SETTINGS"].weight),
        ("a class, a closure", adds_to_a_module),
        ("random generator", rewinds),
        ("random generator", lambda: torch.rand((), generator=torch.Generator().manual_seed(3))),
    ],
)
def test_what_cannot_be_followed_runs_op_by_op(words, read, results, messages):
    assert results(read, "compiled") == results(read, "eager")
    (message,) = messages()
    assert words in message
    assert __file__ in message


def test_a_trace_that_draws_nothing_leaves_another_threads_draws_alone(monkeypatch, messages):
    def draws():
        return np.random.rand(), torch.rand(()).item()

    def seed():
        np.random.seed(0)
        torch.manual_seed(0)

    def with_draws_meanwhile(*args):
        with ThreadPoolExecutor(1) as pool:
            found.append(pool.submit(draws).result())
        return usual(*args)

    found, usual = [], Recorder._add
    monkeypatch.setattr(Recorder, "_add", with_draws_meanwhile)
    step = step_of(partial(torch.neg, torch.ones(2)))
    seed()
    step()
    found.append(draws())
    seed()
    assert len(found) > 1
    assert found == [draws() for _ in found]
    assert (step.active_kind, messages()) == ("compiled", [])


def test_the_finalizers_of_garbage_are_no_part_of_a_step(messages):
    class Garbage:
        def __del__(self):
            print("A step may not print.")

    def step():
        return torch.ones(2) * len([[] for _ in range(60_000)])  # So many start a collection.

    step, garbage = step_of(step), Garbage()
    garbage.cycle = garbage
    del garbage
    assert (step().tolist(), step.active_kind, messages()) == ([60_000] * 2, "compiled", [])
    gc.collect()  # Or it would print in a later test.


def test_a_profiler_goes_on_after_a_trace():
    def afterwards():
        pass

    with cProfile.Profile() as profile:
        step_of(partial(torch.neg, torch.ones(2)))()
        afterwards()
    assert "afterwards" in pstats.Stats(profile).get_stats_profile().func_profiles


def test_a_signal_that_comes_while_a_step_is_traced_is_kept_and_changes_nothing():
    x = torch.ones(3)

    def function():
        signal.raise_signal(signal.SIGTERM)
        return 2 * x

    with stop_on_signals(patient=True) as stop:
        trace = traced(function)
    assert stop.signal_number == signal.SIGTERM
    assert trace.tape.calls
