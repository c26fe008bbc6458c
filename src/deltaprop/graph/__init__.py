"""What a network is, and what backpropagation computes, but not how. Begin at `passes.py`."""
