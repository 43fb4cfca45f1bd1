"""CMPT written naively: one sentence and one head at a time, from a state dict. It shares no code with `nn`."""

import math

import torch


class Reference:
    def __init__(self, state, heads):
        self.weights = {name: value.detach().double().clone().requires_grad_() for name, value in state.items()}
        self.heads = heads

    def encode(self, ids):
        x = self._embed("encoder", ids)
        for layer in self._layers("encoder"):
            x = self._sublayer(f"{layer}.self_attn_layer_norm", x, self._attend(f"{layer}.self_attn", x, x))
            x = self._sublayer(f"{layer}.final_layer_norm", x, self._feed_forward(layer, x))
        return x

    def log_probs(self, previous, source):
        x = self._embed("decoder", previous)
        for layer in self._layers("decoder"):
            x = self._sublayer(f"{layer}.self_attn_layer_norm", x, self._attend(f"{layer}.self_attn", x, x, True))
            x = self._sublayer(f"{layer}.encoder_attn_layer_norm", x, self._attend(f"{layer}.encoder_attn", x, source))
            x = self._sublayer(f"{layer}.final_layer_norm", x, self._feed_forward(layer, x))
        return (x @ self.weights["shared.weight"].T).log_softmax(-1)

    def mask_log_probs(self, states):
        logits = self._linear("mask_decoder.dense", states) @ self.weights["shared.weight"].T
        return (logits + self.weights["mask_decoder.bias"]).log_softmax(-1)

    def sentence_vector(self, states):
        return self._linear("similarity_decoder.dense", states[0])

    def _layers(self, stack):
        count = sum(name.startswith(stack) and name.endswith("fc1.bias") for name in self.weights)
        return [f"{stack}.layers.{index}" for index in range(count)]

    def _embed(self, stack, ids):
        positions = self.weights[f"{stack}.embed_positions.weight"][2 : 2 + len(ids)]
        return self._norm(f"{stack}.layernorm_embedding", self.weights["shared.weight"][ids] + positions)

    def _sublayer(self, norm, x, f_of_x):
        return self._norm(norm, self.weights[norm.split(".")[0] + ".alpha"] * x + f_of_x)

    def _attend(self, name, x, memory, causal=False):
        q, k, v = (self._linear(f"{name}.{p}_proj", y) for p, y in zip("qkv", (x, memory, memory), strict=True))
        outputs = []
        for q_h, k_h, v_h in zip(*(y.chunk(self.heads, 1) for y in (q, k, v)), strict=True):
            scores = q_h @ k_h.T / math.sqrt(q_h.shape[1])
            if causal:
                scores = scores + torch.full_like(scores, -math.inf).triu(1)
            outputs.append(scores.softmax(1) @ v_h)
        return self._linear(f"{name}.out_proj", torch.cat(outputs, 1))

    def _feed_forward(self, layer, x):
        hidden = self._linear(f"{layer}.fc1", x)
        return self._linear(f"{layer}.fc2", hidden * (1 + torch.erf(hidden / math.sqrt(2))) / 2)

    def _linear(self, name, x):
        return x @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def _norm(self, name, x):
        centred = x - x.mean(-1, keepdim=True)
        scaled = centred / (centred.square().mean(-1, keepdim=True) + 1e-5).sqrt()
        return scaled * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]


def gradients_by_name(network):
    """The gradients under the names, and in the parts, of the state dict."""
    originals = [parameter.data for parameter in network.parameters()]
    for parameter in network.parameters():
        parameter.data = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
    gradients = {name: value for name, value in network.state_dict().items() if not name.endswith("alpha")}
    for parameter, original in zip(network.parameters(), originals, strict=True):
        parameter.data = original
    return gradients
