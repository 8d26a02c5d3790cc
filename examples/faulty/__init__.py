"""A bicycle shop's help desk, with five faults that defeat prompt caching."""
