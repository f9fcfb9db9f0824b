"""Rules: how the arms' predictions become a choice."""
