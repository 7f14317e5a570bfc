"""Folders, locations, locks and atomic writes."""
