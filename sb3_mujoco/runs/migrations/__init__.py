"""Everything that brings what an earlier release stored up to date, when it is opened.

Only this folder knows how those releases differ. It is imported with the package, so all but
resume_state.py import nothing heavy.
"""

#: The version of the layout and files of a run.
#: - Format 2 adds replay segments that hold each image once. Those of format 1 need no change.
#: - Format 3 names the layers of an env by their `snapshot_name`, and no longer by their class.
#:   What only some algorithms need for a resume moves from state.npz to the checkpoint.
#:   run.json names the kind of `update`.
#: - Format 4 has `conventions` and `task_edits` in run.json. Its resume points say where the rows
#:   of the replay buffer lie, hold what callbacks have changed, and save envs as batches.
RUN_FORMAT = 4
#: The version of the attributes that a study keeps in its storage. Format 2 adds `conventions`.
STUDY_FORMAT = 2
#: The version of an agent file. Format 2 adds `conventions`.
AGENT_FORMAT = 2
