"""A bicycle shop's help desk, with its five faults repaired."""
