"""A new script is one profile. Import this before any module that reads the profiles."""

from fairseq_cmpt.text.scripts import SCRIPTS, Script

SCRIPTS["Armn"] = Script(signs={"։": ".", "՝": ","}, variants={"և": "եւ"}, powers={"միլիոն": 6}, term_ending="ը")
