"""What the build does to the official fairseq release. Not part of the installed package."""
