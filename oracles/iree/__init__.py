"""IREE's compiler."""
