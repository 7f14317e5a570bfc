"""The tools themselves, for files, for entries and for search, and the guards that they share."""
