"""How long a value stays the same, and on what evidence."""
