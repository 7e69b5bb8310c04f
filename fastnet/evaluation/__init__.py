"""Use a trained model: its predictions, scores, diagnostics, importances and input gradients."""
