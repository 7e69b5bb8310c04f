"""Train a model: prepare the data, draw the first weights, run the epochs and finish."""
