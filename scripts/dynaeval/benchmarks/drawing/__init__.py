"""What the generators of demo data share."""
