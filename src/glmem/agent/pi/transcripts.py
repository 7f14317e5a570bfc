from glmem.transcripts.conversations import prompt_for

__all__ = ["prompt_for"]
