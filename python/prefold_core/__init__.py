"""The parts that passes are made of. Nothing here is public."""
