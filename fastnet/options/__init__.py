"""The training options.

`declaration` lists them. A caller's are checked into `Choices`, and `settling` fills in the rest
to give the frozen `Settings` of a run.
"""
