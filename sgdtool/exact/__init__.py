"""-a exact: the optimum of the objective over all the rows at once."""
