"""Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), and how rounds map onto it."""

MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
PASSES = 10
WORD = 0xFFFFFFFF


def philox(counter: tuple[int, int, int, int], key: tuple[int, int]) -> tuple[int, int, int, int]:
    a, b, c, d = counter
    key0, key1 = key
    for _ in range(PASSES):
        first, second = a * MULTIPLIERS[0], c * MULTIPLIERS[1]
        a, b, c, d = (
            (second >> 32) ^ b ^ key0,
            second & WORD,
            (first >> 32) ^ d ^ key1,
            first & WORD,
        )
        key0, key1 = (key0 + KEY_STEPS[0]) & WORD, (key1 + KEY_STEPS[1]) & WORD
    return a, b, c, d


def block_draws(key: int, round_number: int, block: int) -> list[int]:
    """Draws `8 * block` to `8 * block + 7` of a round: 16 bits each, low half of a word first."""
    counter = (round_number & WORD, round_number >> 32, block & WORD, block >> 32)
    words = philox(counter, (key & WORD, (key >> 32) & WORD))
    return [half for word in words for half in (word & 0xFFFF, word >> 16)]
