"""Sources, parsing, shuffling and spilling. Nothing here knows about learning."""
