"""LLVM's tools."""
