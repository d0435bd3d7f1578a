"""Which published curves may stand beside a task's runs."""

from collections.abc import Sequence

from sb3_mujoco.reports.comparisons import is_scored_at_usual_length
from sb3_mujoco.reports.grouping import Group
from sb3_mujoco.reports.published import PublishedCurve, published_curves

#: With any of these keys, in training or in evaluation, it is not the task that was published.
_CHANGE_THE_TASK = {
    *("delay_reward", "distractors", "encoder", "env_kwargs", "env_wrapper", "randomize"),
    *("vec_env_wrapper", "pixels.camera", "pixels.with_state"),
}
#: Their version 4, which is the published one, observes other things.
_OTHER_OBSERVATIONS = ("Ant-v5",)


def comparable_curves(groups: Sequence[Group]) -> list[PublishedCurve]:
    """For the groups of one task. None, unless all of them are on the task as it was published."""
    env = groups[0].env
    if env in _OTHER_OBSERVATIONS or not all(map(_is_as_published, groups)):
        return []
    keys = [group.settings for group in groups]
    return published_curves(env, {"pixels" if "pixels.size" in x else "state" for x in keys})


def _is_as_published(group: Group) -> bool:
    for key, value in group.settings.items():
        name = key.removeprefix("eval_env_kwargs.")
        is_change = name != key or not _CHANGE_THE_TASK.isdisjoint((name, name.partition(".")[0]))
        if is_change and value is not False and not name.endswith("episode_length"):
            return False
    return is_scored_at_usual_length(group)
