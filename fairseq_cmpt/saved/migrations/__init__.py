"""All that is known of formats 1 and 2. Opening a folder or a checkpoint passes it through here."""
