"""The built-in rules: one module and one page each."""
