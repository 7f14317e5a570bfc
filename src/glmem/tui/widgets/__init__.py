"""Widgets and dialogs that the tabs share."""
