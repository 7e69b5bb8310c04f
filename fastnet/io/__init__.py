"""Read data files into arrays and frames, and write predictions. No training happens here."""
