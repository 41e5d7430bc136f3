"""Fast linear models from svmlight files, by streaming averaged SGD."""

__version__ = "0.1.0"
