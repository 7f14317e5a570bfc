"""The one reader of the conversations that pi, Claude Code, Codex and Gemini CLI keep on disk.

`reader` holds what all clients share, each client's module knows its format, and `conversations`
answers questions across clients. Hooks import the first two kinds, so those must load quickly.
"""
