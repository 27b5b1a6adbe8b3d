"""The REST adapter and the application that serves every interface. It translates, and holds no rules."""
