"""`Network`, the checks of what it is given, and the one training loop."""

from deltaprop.network.many import train_many
from deltaprop.network.network import Network, require_network

__all__ = ["Network", "require_network", "train_many"]
