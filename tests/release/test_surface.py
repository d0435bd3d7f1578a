"""Programs that were written against a release keep working: nothing of its surface goes."""

import json

import pytest

from tests.release.surface import surface
from tests.support import ROOT

RELEASES = sorted((ROOT / "tests/data/surface").glob("*.json"))
#: What the listing takes for public, although no release's manual showed it.
NEVER_IN_THE_MANUAL = (" is a Generic is gone", "Transitions.of is gone", "VecEnv.apply is gone")


def breaks(released, present):
    """What a caller of the `released` surface could trip over in the `present` one."""
    found = [f"{name} is gone" for name in released.keys() - present.keys()]
    for name in released.keys() & present.keys():
        old, new = released[name], present[name]
        if old.get("nargs") != new.get("nargs"):
            found.append(f"{name} takes another number of values")
        if "keywords" not in old or "keywords" not in new:  # An inherited method has none here.
            continue
        if new["positional"][: len(old["positional"])] != old["positional"]:
            found.append(f"{name} takes other arguments by position")
        for keyword, default in old["keywords"].items():
            now = new["keywords"].get(keyword)
            if now is None or default not in (now, "required"):
                found.append(f"{name} has lost {keyword}={default}")
        required = {
            keyword for keyword, default in new["keywords"].items() if default == "required"
        }
        found += [f"{name} now needs {keyword}" for keyword in required - old["keywords"].keys()]
        found += [
            f"{name} has lost {kind}" for kind in old["variadic"] if kind not in new["variadic"]
        ]
    return sorted(found)


@pytest.mark.parametrize("release", RELEASES, ids=lambda file: file.stem)
def test_no_released_name_argument_or_flag_is_gone(release):
    found = breaks(json.loads(release.read_text()), surface())
    assert [text for text in found if not text.endswith(NEVER_IN_THE_MANUAL)] == []


def test_the_comparison_notices_each_kind_of_break():
    old = {"positional": ["a", "b"], "keywords": {"a": "required", "b": "1"}, "variadic": []}
    new = {"positional": ["b"], "keywords": {"b": "2", "c": "required"}, "variadic": []}
    released = {"f": old, "g": {}, "train --seed": {"nargs": None}}
    assert breaks(released, {"f": new, "train --seed": {"nargs": 0}}) == [
        "f has lost a=required",
        "f has lost b=1",
        "f now needs c",
        "f takes other arguments by position",
        "g is gone",
        "train --seed takes another number of values",
    ]
