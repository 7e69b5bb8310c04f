"""Encode the user's targets for training, and turn a net's outputs into calibrated predictions."""
