"""Pictures of models. This is the only importer of matplotlib."""
