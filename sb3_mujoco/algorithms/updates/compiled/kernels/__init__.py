"""The arithmetic that updates are made of.

A matrix has a row for each feature and a column for each transition, so that one vector holds a
feature of neighbouring transitions. A kernel writes into its first arguments.
"""
