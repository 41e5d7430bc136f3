"""A trained model: scoring with it, and its file."""
