"""The search for subsets: the swarm, its local searches, and the choice among their finds."""
