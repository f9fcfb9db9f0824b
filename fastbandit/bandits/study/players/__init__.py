"""The policies of a study, compiled or in Python, behind one protocol."""
