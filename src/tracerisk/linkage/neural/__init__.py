"""What the attacks on PyTorch share, and the two baselines among them."""

from tracerisk.errors import optional

optional("torch", "neural", "This attack")
optional("safetensors", "neural", "This attack")
