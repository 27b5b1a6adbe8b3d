"""What people would use instead. Each peer's module has `load` and `search`, and `service` puts them behind HTTP."""
