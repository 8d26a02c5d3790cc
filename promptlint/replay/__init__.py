"""Run recorded requests through the cache model."""
