"""The training options.

`declaration` lists them. The ones that a caller gives are checked and become `Choices`. `settling`
then fills in the rest, to give the complete and frozen `Settings` of a run.
"""
