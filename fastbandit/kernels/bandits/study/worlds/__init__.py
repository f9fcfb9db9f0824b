"""Each file writes the tape for one kind of world."""
