"""Other people's generators and survival models, which need an environment of their own."""
