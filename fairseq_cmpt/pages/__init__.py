"""The self-contained HTML pages: their shared parts, and the page about a system's errors. No torch."""
