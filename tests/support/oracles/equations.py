"""The encoders in plain numpy and f64, one sequence at a time, for the suite that has no torch."""

import json
import math

import numpy as np
from safetensors.numpy import load_file
from support.families import softmax


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def relu(x):
    return np.maximum(x, 0)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def distances(length):
    """Query minus key."""
    return np.subtract.outer(np.arange(length), np.arange(length))


def split_heads(x, heads):
    return x.reshape(len(x), heads, -1).swapaxes(0, 1)


def mix(scores, v):
    return np.hstack(list(softmax(scores) @ v))


def rotated(x, theta):
    length, size = x.shape[1:]
    angles = np.outer(np.arange(length), theta ** (-np.arange(0, size, 2) / size))
    turned = (x[..., : size // 2] + 1j * x[..., size // 2 :]) * np.exp(1j * angles)
    return np.concatenate([turned.real, turned.imag], axis=-1)


class Net:
    def __init__(self, folder, config_name):
        tensors = load_file(folder / "model.safetensors")
        self.w = {name: values.astype(np.float64) for name, values in tensors.items()}
        self.config = json.loads((folder / config_name).read_text())
        self.config |= self.config.get("encoder_config", {})
        self.w = {name.replace("model.encoder_model.", "encoder."): v for name, v in self.w.items()}
        self.heads = self.config["num_attention_heads"]
        self.values = None  # of the latest layer

    def dense(self, name, x):
        return x @ self.w[f"{name}.weight"].T + self.w.get(f"{name}.bias", 0)

    def norm(self, name, x, epsilon=1e-5):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + epsilon)
        return x * self.w[f"{name}.weight"] + self.w.get(f"{name}.bias", 0)

    def modernbert(self, ids):
        x = self.w["encoder.embeddings.tok_embeddings.weight"][ids]
        x = self.norm("encoder.embeddings.norm", x)
        for layer, kind in enumerate(self.config["layer_types"]):
            at = f"encoder.layers.{layer}."
            theta = self.config["rope_parameters"][kind]["rope_theta"]
            qkv = self.dense(at + "attn.Wqkv", self.norm(at + "attn_norm", x) if layer else x)
            self.values = np.hsplit(qkv, 3)[2]
            q, k, v = (split_heads(part, self.heads) for part in np.hsplit(qkv, 3))
            scores = rotated(q, theta) @ rotated(k, theta).swapaxes(1, 2) / q.shape[2] ** 0.5
            if kind == "sliding_attention":
                scores[:, abs(distances(len(x))) > self.config["local_attention"] // 2] = -np.inf
            x = x + self.dense(at + "attn.Wo", mix(scores, v))
            u, g = np.hsplit(self.dense(at + "mlp.Wi", self.norm(at + "mlp_norm", x)), 2)
            x = x + self.dense(at + "mlp.Wo", gelu(u) * g)
        return self.norm("encoder.final_norm", x)

    def laya_head(self, x):
        for at in [name[:-10] for name in sorted(self.w) if name.endswith("norm1.bias")]:
            qkv = self.norm(at + "norm1", x) @ self.w[at + "self_attn.in_proj_weight"].T
            qkv += self.w[at + "self_attn.in_proj_bias"]
            q, k, v = (split_heads(part, x.shape[1] // 64) for part in np.hsplit(qkv, 3))
            x = x + self.dense(at + "self_attn.out_proj", mix(q @ k.swapaxes(1, 2) / 8, v))
            wide = relu(self.dense(at + "linear1", self.norm(at + "norm2", x)))
            x = x + self.dense(at + "linear2", wide)
        return self.dense("scorer.3", gelu(self.dense("scorer.1", self.norm("scorer.0", x))))[:, 0]

    def projected(self, name, x):
        return split_heads(self.dense(name, x), self.heads)

    def post_norm_rest(self, at, x, heads, epsilon):
        x = x + self.dense(at + "attention.output.dense", heads)
        x = self.norm(at + "attention.output.LayerNorm", x, epsilon)
        x = x + self.dense(at + "output.dense", gelu(self.dense(at + "intermediate.dense", x)))
        return self.norm(at + "output.LayerNorm", x, epsilon)

    def deberta(self, ids):
        x = self.w["encoder.embeddings.word_embeddings.weight"][ids]
        x = self.norm("encoder.embeddings.LayerNorm", x, 1e-7)
        table = self.w["encoder.encoder.rel_embeddings.weight"]
        table = self.norm("encoder.encoder.LayerNorm", table, 1e-7)
        apart = distances(len(x))
        far = 128 + np.ceil(np.log(np.maximum(abs(apart), 1) / 128) / np.log(511 / 128) * 127)
        buckets = np.where(abs(apart) > 128, np.sign(apart) * far, apart).astype(int)
        buckets = np.clip(buckets + 256, 0, 511)
        rows = np.arange(len(x))
        for layer in range(self.config["num_hidden_layers"]):
            at = f"encoder.encoder.layer.{layer}."
            names = [f"{at}attention.self.{part}_proj" for part in ["query", "key", "value"]]
            q, k, v = (self.projected(name, x) for name in names)
            table_q, table_k = (self.projected(name, table).swapaxes(1, 2) for name in names[:2])
            scores = q @ k.swapaxes(1, 2) + (q @ table_k)[:, rows[:, None], buckets]
            scores += (k @ table_q)[:, rows[None, :], buckets]
            self.values = np.hstack(list(v))
            x = self.post_norm_rest(at, x, mix(scores / (3 * q.shape[2]) ** 0.5, v), 1e-7)
        return x

    def gliner_head(self, x):
        last = "classifier.2" if "classifier.2.bias" in self.w else "classifier.3"
        return self.dense(last, relu(self.dense("classifier.0", x)))[:, 0]

    def gliclass_head(self, x):
        """From the marked rows: the text's, then the labels'."""

        def project(name, x):
            hidden = gelu(self.dense(f"model.{name}_projector.linear_1", x))
            return self.dense(f"model.{name}_projector.linear_2", hidden)

        text, labels = project("text", x[[0] * (len(x) - 1)]), project("classes", x[1:])
        hidden = relu(self.dense("model.scorer.mlp.0", np.hstack([text, labels])))
        z = self.dense("model.scorer.mlp.4", relu(self.dense("model.scorer.mlp.2", hidden)))[:, 0]
        if "calibrator.mlp.0.bias" not in self.w:
            return z
        text = self.norm("calibrator.text_norm", text)
        labels = self.norm("calibrator.label_norm", labels)
        p = sigmoid(z)
        entropy = -(p * np.log(p) + (1 - p) * np.log(1 - p)).mean()
        statistics = np.broadcast_arrays(
            z, abs(z), z - z.max(), z - z.mean(), entropy, np.log(len(z))
        )
        x = np.column_stack([text, labels, text * labels, abs(text - labels), *statistics])
        x = gelu(self.dense("calibrator.mlp.3", gelu(self.dense("calibrator.mlp.0", x))))
        out = self.dense("calibrator.mlp.6", x)
        return self.config["calibrator_beta_max"] * sigmoid(out[:, 0]) * z + out[:, 1:].sum(1)

    def bert(self, ids, segments=0):
        first = 0 if self.config["model_type"] == "bert" else 2
        x = self.w["embeddings.word_embeddings.weight"][ids]
        x = x + self.w["embeddings.position_embeddings.weight"][first : first + len(ids)]
        x = x + self.w["embeddings.token_type_embeddings.weight"][segments]
        x = self.norm("embeddings.LayerNorm", x, 1e-12)
        for layer in range(self.config["num_hidden_layers"]):
            at = f"encoder.layer.{layer}."
            names = [f"{at}attention.self.{part}" for part in ["query", "key", "value"]]
            q, k, v = (self.projected(name, x) for name in names)
            x = self.post_norm_rest(at, x, mix(q @ k.swapaxes(1, 2) / q.shape[2] ** 0.5, v), 1e-12)
        return x
