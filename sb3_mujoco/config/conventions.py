"""The defaults that give a stored agent its meaning. docs/runs.md explains them."""

from typing import Annotated, ClassVar

from sb3_mujoco.config.sections import Bool, Fact, Section, nested


class Conventions(Section):
    """Runs, studies and agent files record these, and keep them whatever the defaults become."""

    is_saved_elsewhere: ClassVar = True

    #: An actuator without a `ctrlrange` gets the range of its limits, and not -1 to 1.
    controls_from_limits: Bool = True
    #: The default reset of a `Task` keeps to the model's limits and equalities.
    valid_start: Bool = True
    #: Until a delayed action arrives, servos hold their pose, and do not get the action 0.
    delay_holds_pose: Bool = True
    #: A draw reaches all that decides its effect, and not only the numbers that it names.
    effective_draws: Bool = True
    #: What a `Task` writes to its model has its effect, and fields such as `cfrc_ext` are computed.
    own_simulation: Bool = True
    #: The reward scale of XQC and FlashSAC allows for time limits and outliers.
    guarded_scale: Bool = True
    #: SAC's `policy_delay` and `critic_reduction` apply, whatever its networks are.
    sac_keys_apply: Bool = True


class HasConventions(Section):
    """It is a run option, and also reaches the envs. No hyperparameter file has it."""

    conventions: Annotated[
        Conventions, nested(Conventions, optional=False), Fact.STORED, Fact.STORED_WITH_TRIAL
    ] = Conventions.model_construct()
