"""Drawing MuJoCo scenes: the choice of an OpenGL back end, images and a live window."""
