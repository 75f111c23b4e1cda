"""Singling out: how few people match a few facts about someone."""
