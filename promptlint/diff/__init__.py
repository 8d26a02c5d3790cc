"""What the work tree does to each prompt's cache, against a git revision."""
