"""The task of both GRPO checks: repeat the last letter of a word.

verl loads this file by its path as a reward function, so it has no relative imports.
"""

import itertools
import random
from typing import Any

# Common letters, so that the samples of any English model differ in reward and give a gradient.
LETTERS = "aeost"
_WORD_LENGTH = 4


def shuffled_words(seed: int) -> list[str]:
    words = ["".join(letters) for letters in itertools.product(LETTERS, repeat=_WORD_LENGTH)]
    random.Random(seed).shuffle(words)
    return words


def reward(word: str, completion: str, *, least_length: int = 1) -> float:
    """The share of the completion that is the word's last letter."""
    return completion.count(word[-1]) / max(len(completion), least_length)


def compute_score(*, solution_str: str, ground_truth: str, **_: object) -> float:
    """`reward` as verl calls it."""
    return reward(ground_truth, solution_str)


async def score_samples(_args: object, samples: Any, **_: object) -> float | list[float]:
    """`reward` as vime and miles call it: with one sample, or with a list."""
    if isinstance(samples, list):
        return [reward(sample.label, sample.response) for sample in samples]
    return reward(samples.label, samples.response)
