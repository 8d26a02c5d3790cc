"""Reading a project: its files, their outline, and their code as a small IR."""
