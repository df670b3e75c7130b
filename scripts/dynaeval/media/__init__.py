"""Images, video and masks."""
