"""The parts of speed.py and peers.py."""
