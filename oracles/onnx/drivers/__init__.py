"""Scripts that run under the toolchain's interpreter. The reducer imports only `model_io`, which needs no toolchain."""
