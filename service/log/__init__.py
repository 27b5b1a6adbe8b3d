"""The retained log: every write goes through here."""
