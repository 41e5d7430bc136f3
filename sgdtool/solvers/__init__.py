"""One file for each update rule. A solver owns its state, and its kernel advances that over a block of rows."""
