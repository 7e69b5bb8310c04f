"""Train a model: prepare the data, draw the initial weights, run the epochs and calibrate."""
