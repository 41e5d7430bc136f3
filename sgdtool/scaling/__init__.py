"""The units in which features are learned, and the way back to the units of the file."""
