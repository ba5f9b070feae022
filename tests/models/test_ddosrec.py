"""DdosRec and its grid, pinned to the method."""

import numpy as np
import pytest
import torch
from models.window_kit import batch_of, histories_of, network_of
from torch import nn

from nextpick.models.blocks.grid import Convolution, PairGrid

USERS = histories_of([[0, 1, 2, 3, 4, 5, 6], [6, 5, 4, 3, 2, 1, 7]])


class PlainGrid(nn.Module):
    """PyTorch's own layers over the grid of joined embeddings, with the weights of a `PairGrid`."""

    def __init__(self, ours, transposed):
        super().__init__()
        early, middle, late = ours.layers
        kind, self.layers = nn.ConvTranspose2d if transposed else nn.Conv2d, nn.Sequential()
        for layer, norm in zip((ours.pairs, early, middle, late), (ours.pairs_norm, *ours.norms), strict=True):
            if isinstance(layer, Convolution):
                convolution = kind(1, 1, 3, padding=layer.padding, bias=False)
                convolution.weight = nn.Parameter(layer.kernel().detach().contiguous())
            else:
                convolution = kind(1, 1, 1, bias=False)
                convolution.weight = nn.Parameter((layer.weight.T if transposed else layer.weight)[..., None, None])
            plain_norm = nn.BatchNorm2d(len(norm.weight), momentum=None)
            plain_norm.weight, plain_norm.bias = norm.weight, norm.bias
            self.layers.extend([convolution, plain_norm, nn.LeakyReLU(norm.slope)])

    def forward(self, window):
        pairs = torch.cat(torch.broadcast_tensors(window[:, :, None], window[:, None]), 3)
        return self.layers(pairs.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


@pytest.mark.parametrize("transposed", [True, False])
@pytest.mark.parametrize("length", [1, 2, 3, 5, 7])
def test_the_fast_grid_equals_the_plain_one(length, transposed):
    torch.manual_seed(0)
    ours = PairGrid(4, length, (6, 5), transposed, slope=0.1)
    for weight in ours.parameters():
        nn.init.normal_(weight)
    plain = PlainGrid(ours, transposed)
    for training in (True, True, False):  # the last pass uses the running statistics of the others
        window = (torch.randn(40, length, 4) + torch.randn(40, 1, 4) + 1).requires_grad_()
        fast, slow = ours.train(training)(window), plain.train(training)(window)
        direction = torch.randn_like(slow)
        torch.testing.assert_close(fast, slow, atol=1e-3, rtol=1e-3)
        gradients = [torch.autograd.grad(grid, [window, ours.pairs_norm.weight], direction) for grid in (fast, slow)]
        for one, other in zip(*gradients, strict=True):  # by norm: rounding can move a single value across the kink
            assert (one - other).norm() < 0.005 * other.norm()


@pytest.mark.parametrize(
    ("convolution", "length", "sides"),
    [("transposed", 1, [1, 3, 5]), ("transposed", 6, [6, 8, 10]), ("plain", 6, [6, 4, 2]), ("plain", 3, [3, 1, 1])],
)
def test_grid_sizes(convolution, length, sides):
    network, shapes = network_of("ddosrec", USERS, window=length, convolution=convolution), []
    early, _, late = network.encoder[0].grid.layers
    early.register_forward_hook(lambda _, inputs, output: shapes.extend([inputs[0].shape[1:3], output.shape[1:3]]))
    late.register_forward_hook(lambda _, inputs, output: shapes.append(output.shape[1:3]))
    assert network(batch_of(network, USERS, [3, 9])).shape == (2, 2 * network.config.width)
    assert shapes == [(side, side) for side in sides]


class Halving(nn.Module):
    def forward(self, x):
        return x / 2


@pytest.mark.parametrize("modules", ["shared", "separate"])
@pytest.mark.parametrize("depth", [1, 3])
def test_each_term_of_the_stack_passes_one_more_dropout(depth, modules):
    network = network_of("ddosrec", USERS, depth=depth, modules=modules, pooling="mean")
    network.drop, batch = Halving(), batch_of(network, USERS, [3, 9])
    window, user = batch.embedded(network.items), network.users.table.weight
    own = list(network.encoder) if modules == "separate" else [network.encoder[0]] * depth
    assert len(network.encoder) == (depth if modules == "separate" else 1)
    expected = sum(torch.cat([module(window), user], 1) / 2**term for term, module in enumerate(own))
    torch.testing.assert_close(network(batch), expected.relu())


def test_the_weighted_loss_by_hand():
    histories = histories_of([[0, 1, 2], [3, 0]])  # the first user has not seen item 3 alone
    network = network_of("ddosrec", histories, width=1, loss="binary", alpha=0.7, horizon=2)
    network.output.weight.data = torch.tensor([[9.0, 9.0], [1.0, 0.0], [0.0, -1.0], [0.5, 0.5]])
    network.output_bias.weight.data = torch.tensor([[0.0], [1.0], [0.0], [-1.0]])
    loss = network.loss(histories, np.random.default_rng(0))
    loss.negatives = lambda batch, targets: np.full((len(batch), 3), 3)
    # The targets score 2 and -2, and the negative 0.5: 0.7 * (0.126928 + 2.126928) / 2 + 0.3 * 0.974077.
    assert loss(torch.tensor([[1.0, 2.0]]), batch_of(network, histories, [1])).item() == pytest.approx(1.081073)


@pytest.mark.parametrize(("preset", "own"), [("paper-ml-1m", (20, 6, 3, 0.4875)), ("paper-gowalla", (100, 1, 1, 0.7))])
def test_presets_give_the_papers_settings_whatever_the_log(preset, own):
    config = network_of("ddosrec", histories_of([[0, 1, 0, 1]]), preset=preset).config
    assert (config.width, config.window, config.horizon, config.alpha) == own
    assert (config.loss, config.negatives, config.learning_rate, config.batch_size) == ("binary", 3, 0.00025, 512)
    assert (config.depth, config.dropout, config.stack_dropout, config.muon) == (3, 0.5, 0.5, False)


def test_a_setting_overrides_its_preset_and_each_loss_has_its_own_negatives():
    config = network_of("ddosrec", USERS, preset="paper-ml-1m", window=2, loss="softmax").config
    assert (config.window, config.width, config.negatives) == (2, 20, network_of("ddosrec", USERS).config.negatives)
    assert network_of("ddosrec", USERS, loss="binary").config.negatives == 3


def test_a_tiny_batch_leaves_the_running_statistics_alone():
    network = network_of("ddosrec", USERS, window=1, convolution="plain").train()
    before = [buffer.clone() for buffer in network.buffers()]
    assert network(batch_of(network, USERS, [3])).isfinite().all()
    torch.testing.assert_close(list(network.buffers()), before)


def test_the_softmax_sets_targets_against_what_their_history_never_holds():
    histories = histories_of([[0, 1, 2], [3, 4]])
    network = network_of("ddosrec", histories, width=1, horizon=1)
    network.output.weight.data = torch.tensor([[2.0, 2.0], [1.0, 0.0], [2.0, 2.0], [0.0, 0.0], [0.0, 1.0]])
    loss = network.loss(histories, np.random.default_rng(0))
    # The target scores 1, and the other user's items 0 and 2: log(1 + (1 + e^2) / e).
    assert loss(torch.tensor([[1.0, 2.0]]), batch_of(network, histories, [1])).item() == pytest.approx(1.407606)
