"""The environments that policies meet in a study."""
