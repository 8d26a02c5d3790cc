"""How providers tokenize and cache prompts."""
