"""Finds, cleans and binarises a corpus into a data folder, and opens such a folder."""
