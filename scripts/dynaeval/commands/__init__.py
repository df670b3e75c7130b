"""What the `dynaeval` command does."""
