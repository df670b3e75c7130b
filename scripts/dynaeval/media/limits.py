"""Input past these is refused. Each is well above what the benchmarks hold."""

MAX_IMAGE_PIXELS = 150_000_000
MAX_FRAMES = 100_000
MAX_REPLY_CHARACTERS = 1_000_000
