"""Users' files as segments to translate, and the same files with the translations in them."""
