"""Models on disk: model folders, checkpoints, warm starts, imports and exports, and migrations of old formats."""
