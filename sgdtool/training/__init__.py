"""The epoch loop, and the settings that are found on the data."""
