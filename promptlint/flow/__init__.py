"""Symbolic evaluation of the IR, across functions and files."""
