"""Sharing lessons between machines through PostgreSQL."""
