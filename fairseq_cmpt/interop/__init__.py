"""Other tools' formats: imports and exports."""
