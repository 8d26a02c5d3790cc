"""Python's semantics over symbolic values, across functions and files. It reads the IR and the index."""
