"""Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness."""

BLUE, ORANGE, GREEN, PINK = "#0072B2", "#E69F00", "#009E73", "#CC79A7"
SKY, RED, YELLOW = "#56B4E9", "#D55E00", "#F0E442"
GREY, FAINT = "#555555", "#E3E3E3"

# For classes counted from 1. A mask's class is truth + 2 * guess.
MASK_COLOURS = {"missed": YELLOW, "wrongly marked": RED, "true and marked": SKY}
CLASS_COLOURS = (GREEN, YELLOW, BLUE, RED, PINK, ORANGE, SKY, "#FFFFFF", "#000000")  # of a change map
