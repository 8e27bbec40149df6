"""Tilting a generator until its patients give the real cohort's answers."""
