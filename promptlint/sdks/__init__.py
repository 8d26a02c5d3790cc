"""One module for each SDK or framework."""
