"""Patients who come in clusters: centres, families, litters and pairs of eyes."""
