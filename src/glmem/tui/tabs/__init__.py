"""One module or package per tab, imported when the tab is first opened."""
