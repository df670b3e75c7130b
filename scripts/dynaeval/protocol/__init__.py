"""Each release's own way of asking and of reading answers, for comparison with its paper."""
