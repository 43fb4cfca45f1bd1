"""`cmpt compare`: runs grouped by their settings, with differences over seeds and sentences."""
