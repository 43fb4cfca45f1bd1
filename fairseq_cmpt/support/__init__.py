"""What every layer needs: errors, progress bars and safe writing."""
