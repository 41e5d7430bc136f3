"""The build puts a third copy of the kernels that gain by it here, compiled for AVX-512 from the same source."""
