"""The mlir back end."""
