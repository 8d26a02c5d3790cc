"""The map of each prompt: what is reused, where it breaks, and what that costs."""
