"""How opinions spread in a group: topologies, the Friedkin–Johnsen model, its fit, and trust."""
