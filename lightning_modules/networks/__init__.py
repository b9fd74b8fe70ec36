"""The parts of the networks, as plain torch modules."""
