"""The diffusion model of the paper's section 4. It knows tensors only."""
