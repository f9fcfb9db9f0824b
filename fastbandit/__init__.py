"""Fast contextual bandits, regret studies and wrapper feature selection."""

import lazy_loader

__version__ = "0.3.0"

# The names in __init__.pyi load on first use, so a program pays only for the libraries it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
