"""How far a pooled term may be from the real estimate, judged with no real row. `docs/reliability.md`."""
