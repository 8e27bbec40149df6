"""A folder of synthetic copies for a recipient. Only `custodian` may import torch."""
