"""A corpus in a script that no test model has seen, with Chinese as people really type it."""

import random

from helpers import write

MONGOLIAN = ["ᠨᠣᠬᠠᠢ", "ᠮᠤᠤᠷ", "ᠬᠦᠮᠦᠨ", "ᠭᠦᠶᠦᠨ\u180eᠡ", "ᠤᠨᠲᠠᠬᠤ", "ᠤᠯᠠᠭᠠᠨ", "ᠭᠡᠷ\u202fᠲᠦ", "ᠨᠣᠮ\u200c"]
CHINESE = ["狗", "猫", "人", "跑，", "睡！", "“红”", "（家）", "书…"]


def pairs(count, seed=0):
    rng = random.Random(seed)
    meanings = list(dict.fromkeys(tuple(rng.sample(range(8), rng.randint(2, 4))) for _ in range(3 * count)))[:count]
    return {
        "mn": [" ".join(MONGOLIAN[word] for word in meaning) for meaning in meanings],
        "zh": ["".join(CHINESE[word] for word in meaning) for meaning in meanings],
    }


def write_mongolian(folder, count=200):
    for language, lines in pairs(count + 8).items():
        for split, part in {"valid": lines[:4], "test": lines[4:8], "train": lines[8:]}.items():
            write(folder / f"{split}.mn-zh.{language}", part)
    return folder
