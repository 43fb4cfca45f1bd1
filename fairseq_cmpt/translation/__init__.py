"""The one way from text to its translation, and the engines that search for it."""
