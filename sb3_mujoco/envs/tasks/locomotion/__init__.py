"""`sm.Locomotion`. robot.py says what is found in a model, and task.py what is learned with it."""
