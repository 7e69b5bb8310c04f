"""What a trained model is made of, its summary, and its file."""
