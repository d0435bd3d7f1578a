"""Drawing MuJoCo scenes: the choice of an OpenGL platform, images and a live window."""
