"""Models: what is known of one arm."""
