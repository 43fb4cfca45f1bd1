"""`cmpt serve`: LibreTranslate's HTTP API, and one page."""
