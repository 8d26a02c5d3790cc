"""Logs the LLM requests of a running program."""
