"""Opening saved policies and studies, of every format."""
