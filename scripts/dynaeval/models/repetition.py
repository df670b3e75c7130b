"""Tells a reply that is stuck in a loop from one that is still getting somewhere."""

# A short reply may repeat itself and still go on to an answer.
FEWEST_TOKENS_IN_A_LOOP = 1024


def repeats_itself(text: str) -> bool:
    """Whether its second half is one passage, three times or more. Near repeats get the benefit of doubt."""
    tail = text[len(text) // 2 : -1]  # the cut may have broken the last character
    period = tail.find(tail[: len(tail) * 2 // 3], 1)
    return period > 0 and tail[period:] == tail[:-period]
