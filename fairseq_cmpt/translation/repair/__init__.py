"""Checks what a model wrote against its source, and repairs it. Start with `repairer.py`, which runs these steps:

1. `marking` hides each protected span behind a mark, one private-use character.
2. `layout` cuts the marked text into sentences, and keeps what lies between them. `repertoire` and `scripts` tell it
   what the model can read.
3. `sentence` shows the model a stand-in for each mark, and checks its answers, with `number_check` and
   `number_signs`. A slot is a part of the source that the translation must have. A draft is a checked answer, with the
   slots that it lacks.
4. `placing` puts back what is still missing.
"""
