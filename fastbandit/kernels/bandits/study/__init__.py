"""The entry points of a study, on a CPU or a GPU."""
