"""How many threads torch gets. A rule and not a timing decides, as the count affects rounding."""

from sb3_mujoco.assembly.algorithms import algorithm_of
from sb3_mujoco.config.schema import Config
from sb3_mujoco.machine import usable_cores

_MAX_THREADS = 4
_WIDTH_THAT_PAYS = 256  # Below it a second thread gains little, and parallel runs lose a lot.


def default_threads(config: Config) -> int:
    """One thread for small networks, and the usable cores, up to four, for wide ones."""
    architecture = (config.algo_kwargs.get("policy_kwargs") or {}).get("net_arch")
    rule = algorithm_of(config).row.threads
    if rule == "always":
        is_wide = True
    elif architecture is None:
        is_wide = rule == "wide by default"
    else:
        networks = architecture.values() if isinstance(architecture, dict) else [architecture]
        is_wide = any(width >= _WIDTH_THAT_PAYS for widths in networks for width in widths)
    return min(usable_cores(), _MAX_THREADS) if is_wide else 1
