"""What is injected into an agent's prompt."""
