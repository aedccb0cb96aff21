"""The command line. Each Typer command reads its options, calls lab and prints the result."""
