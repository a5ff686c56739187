"""Scripts that run under the toolchain's interpreter. They are read as files, and never imported by the reducer."""
