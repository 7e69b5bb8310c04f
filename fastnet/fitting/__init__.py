"""From data and options to a trained state: held-out rows, starting weights and the run loop."""
