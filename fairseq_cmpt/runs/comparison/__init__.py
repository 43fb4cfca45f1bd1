"""`cmpt compare`: runs side by side, over seeds and sentences."""
