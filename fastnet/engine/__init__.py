"""The Python side of the kernels: it checks shapes, lays out memory and runs the threads.

Start at `learner` or `predictor`. `kernels.plan` defines the words that these modules use.
"""
