"""What every layer may need: checks of values, limits on sizes, and safe writing of files."""
