"""What the fast algorithms share: networks without autograd, a fused optimizer, replay sampling."""
