"""The build puts a second copy of each kernel here, compiled for AVX2 from the same source."""
