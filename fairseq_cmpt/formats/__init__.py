"""Reads and writes users' files. `endings.py` opens a document to translate, and `pairs.py` a corpus's file."""
