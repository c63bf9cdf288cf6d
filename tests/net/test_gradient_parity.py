"""Backward passes and AdamW against torch, on checkpoints that both load."""

import re

import numpy as np
import pytest
from support.families import edited
from support.gradients import (
    ARCHITECTURES,
    batch_of,
    loss_weights,
    seeded_encoder,
    train,
    worst_error,
)

pytestmark = pytest.mark.full

# Past ModernBERT's window, MPNet's last bucket and DeBERTa's exact ones.
LENGTHS = [150, 1, 37, 290, 16]
TOLERANCES = {"f32": 1e-4, "int16": 0.005}


@pytest.fixture(autouse=True)
def one_torch_thread():
    """On tensors this small, more threads only wait for each other."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def torch_model(folder, frozen_layers=0):
    from transformers import AutoModel

    model = AutoModel.from_pretrained(folder, attn_implementation="eager").double().eval()
    for name, parameter in model.named_parameters():
        layer = re.search(r"layers?\.(\d+)\.", name)
        parameter.requires_grad = int(layer[1]) >= frozen_layers if layer else "final_norm" in name
    return model


def torch_backward(model, batch):
    """Each sequence goes alone, so no mask of theirs is trusted. Gives the states."""
    import torch

    segments = torch.tensor(batch["segments"]).split(list(map(len, batch["sequences"])))
    states = []
    for ids, types in zip(batch["sequences"], segments, strict=True):
        extra = {"token_type_ids": types[None]} if model.config.model_type == "bert" else {}
        states.append(model(torch.tensor([ids]), **extra).last_hidden_state[0])
    read = torch.cat(states)[batch.get("marks", slice(None))]
    (read * torch.tensor(loss_weights(*read.shape))).sum().backward()
    return read.detach().numpy()


def trained_parameters(model):
    return {name: p for name, p in model.named_parameters() if p.requires_grad}


def torch_gradients(folder, batches, frozen_layers=0):
    model = torch_model(folder, frozen_layers)
    states = [torch_backward(model, batch) for batch in batches]
    return states, {name: p.grad.numpy() for name, p in trained_parameters(model).items()}


@pytest.mark.parametrize("model_type", ARCHITECTURES)
@pytest.mark.parametrize(
    ("marked", "frozen_layers"), [(False, 0), (True, 0), (True, 1), (False, 2)]
)
def test_gradients_of_two_batches(model_type, marked, frozen_layers):
    folder = seeded_encoder(model_type)
    batches = [batch_of(LENGTHS, marked), batch_of([9, 20, 3], marked)]
    states, theirs = torch_gradients(folder, batches, frozen_layers)
    for precision, tolerance in TOLERANCES.items():
        ours = train(folder, batches, frozen_layers=frozen_layers, precision=precision)
        found = worst_error(ours.tensors, theirs)
        print(f"{precision}: worst error {found:.1e}")
        assert found <= tolerance, precision
        assert worst_error(dict(enumerate(ours.states)), dict(enumerate(states))) <= tolerance


@pytest.mark.parametrize("activation", ["gelu_new", "relu", "silu"])
def test_gradients_of_other_activations(activation):
    folder, batches = seeded_encoder("bert", hidden_act=activation), [batch_of([12, 30])]
    _, theirs = torch_gradients(folder, batches)
    assert worst_error(train(folder, batches).tensors, theirs) <= TOLERANCES["f32"]


@pytest.mark.parametrize(
    ("model_type", "mistake"),
    [("modernbert", {"local_attention": 126}), ("deberta-v2", {"max_relative_positions": 511})],
)
def test_a_wrong_window_or_bucket_would_show(model_type, mistake):
    folder, batches = seeded_encoder(model_type), [batch_of(LENGTHS)]
    _, theirs = torch_gradients(folder, batches)
    ours = train(edited(folder, "config.json", **mistake), batches)
    assert worst_error(ours.tensors, theirs) > 10 * TOLERANCES["f32"]


@pytest.mark.parametrize("model_type", ["mpnet", "deberta-v2", "modernbert"])
def test_a_token_seen_by_the_wrong_sequence_would_show(model_type):
    folder, batch = seeded_encoder(model_type), batch_of(LENGTHS)
    _, theirs = torch_gradients(folder, [batch])
    first, second, *rest = batch["sequences"]
    ours = train(folder, [batch | {"sequences": [first + second, *rest]}])
    assert worst_error(ours.tensors, theirs) > 10 * TOLERANCES["f32"]


@pytest.mark.parametrize("model_type", ["bert", "deberta-v2"])
def test_steps_of_adamw(model_type):
    """A large epsilon makes the clipping show, and keeps a gradient of mere rounding small."""
    import torch

    folder, batches = seeded_encoder(model_type), [batch_of([n, 7, 21]) for n in (30, 5, 60, 11)]
    model = torch_model(folder)
    parameters = trained_parameters(model)
    before = {name: p.detach().numpy().copy() for name, p in parameters.items()}
    groups = [
        {"params": [p for p in parameters.values() if p.ndim == rank], "weight_decay": decay}
        for rank, decay in [(1, 0), (2, 0.1)]
    ]
    optimizer = torch.optim.AdamW(groups, lr=0.01, eps=1e-3)
    for batch in batches:
        torch_backward(model, batch)
        assert torch.nn.utils.clip_grad_norm_(parameters.values(), 2) > 2
        optimizer.step()
        optimizer.zero_grad()

    adamw = {"rate": 0.01, "epsilon": 1e-3, "weight_decay": 0.1, "max_norm": 2}
    ours = train(folder, batches, adamw=adamw).tensors
    for name, p in parameters.items():
        np.testing.assert_allclose(ours[name], p.detach().numpy(), atol=1e-5, err_msg=name)
    assert max(np.abs(ours[name] - before[name]).max() for name in ours) > 0.02
