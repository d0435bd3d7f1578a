"""Changes to what an agent observes, for tests of generalization. None touches the physics."""
