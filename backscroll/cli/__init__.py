"""The command line. Commands translate and hold no rules."""
