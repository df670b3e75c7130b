"""What a model is given beside the media: room to reason, a caption, masks, a cognitive map."""
