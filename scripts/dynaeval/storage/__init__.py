"""Files: where they are kept, how they are written, and how they are downloaded."""
