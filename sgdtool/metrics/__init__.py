"""Figures of merit, gathered block by block in bounded memory."""
