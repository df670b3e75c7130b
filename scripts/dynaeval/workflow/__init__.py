"""What the Snakefile and its rules need to know."""
