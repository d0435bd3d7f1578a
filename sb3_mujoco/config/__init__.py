"""From YAML files, flags and keywords to a validated `Config`, without torch or MuJoCo."""
