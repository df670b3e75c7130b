"""What a reply says, read without the key."""
