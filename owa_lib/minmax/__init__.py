"""The slides' problem: do as well as possible for the worst-off of some known groups."""
