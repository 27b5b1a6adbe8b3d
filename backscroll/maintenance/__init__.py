"""Work on a whole database: backup, restore, and scrubbing erased text from the disks."""
