"""Memory for the agents that run hooks: Claude Code, Codex and Gemini CLI."""
