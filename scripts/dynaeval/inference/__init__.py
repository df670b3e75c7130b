"""From items to requests to replies: prompts, aids, the cache, segmenting and judging."""
