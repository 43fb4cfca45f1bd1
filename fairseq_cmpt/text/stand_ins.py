"""The short strings that a model reads and writes in place of what must come through unchanged.

They are Qt's placeholders, which any model trained on software messages already copies. A new model's training teaches
it to copy them, and every language's shortlist holds their pieces.
"""

STAND_INS = tuple(f"%{number}" for number in range(1, 10))
