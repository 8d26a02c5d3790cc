"""Finds the Python code that defeats LLM prompt caching."""

from promptlint.caching.prefix import best_match, common_prefix_len, reusable_aligned, reusable_tokens

__all__ = ["best_match", "common_prefix_len", "reusable_aligned", "reusable_tokens"]
