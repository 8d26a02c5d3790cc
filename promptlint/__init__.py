"""Finds the Python code that defeats LLM prompt caching."""
