"""Facts about the code that need no evaluation: definitions, the call graph, and summaries of functions."""
