"""From users' files to a binarised data folder."""
