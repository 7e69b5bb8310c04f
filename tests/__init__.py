"""The tests form a package, so that folders such as `io` and `sklearn` shadow no module."""
