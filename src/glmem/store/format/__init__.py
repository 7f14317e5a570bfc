"""Pure functions on a file's content: stamps, Markdown, parsing, editing and encoding."""
