"""A folder of synthetic copies for a recipient. Only `custodian` and `bases` may import torch."""
