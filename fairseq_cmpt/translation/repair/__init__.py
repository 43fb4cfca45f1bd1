"""Keeps what a model must not lose, and checks what it wrote. Start with `repairer.py`, which runs these steps:

1. `marking` hides each protected span behind a mark, one private-use character. `choices` reads ICU's messages for it.
2. `layout` cuts the marked text into sentences, and keeps what lies between them. `repertoire` and `letters` tell it
   what the model can read.
3. `sentence` shows the model a stand-in for each mark, and checks its hypotheses. A slot is a part of the source that
   the translation must have. A draft is a checked hypothesis, with its faults and the slots that it lacks.
4. `placing` puts back what was hidden and is still missing. `tags` puts paired tags, which the model never reads,
   around their words. Both ask `aligning` which words come from which.

A repair never guesses. It restores what it hid, and chooses among the model's hypotheses. Otherwise it leaves the
text, and adds a doubt.
"""
