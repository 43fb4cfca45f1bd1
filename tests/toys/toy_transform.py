"""A whole transform in one file: a numbered bullet is kept from the model, and put back before the translation."""

import re

from fairseq_cmpt.text.transforms import TRANSFORMS, Transform, Transformed


class Bullets(Transform):
    def apply(self, source):
        bullet = re.match(r"(\d+\) )?", source)[0]
        return Transformed(source.removeprefix(bullet), lambda translation: bullet + translation)


TRANSFORMS["bullets"] = Bullets()
