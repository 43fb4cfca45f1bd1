"""Words with their tags, parents and synsets, and how those labels reach pieces."""
