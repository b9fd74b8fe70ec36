import pytest
import torch

from lightning_modules.networks.context import ContextExtractor
from lightning_modules.networks.layers import SameSizeConv


def test_context_branches_add_up_before_they_are_mixed():
    context, features = ContextExtractor(16).eval(), torch.randn(1, 16, 20, 20)
    a, b, c, d = (branch(features) for branch in context.branches)
    expected = context.mix(torch.cat([a, a + b, a + b + c, a + b + c + d], dim=1))
    torch.testing.assert_close(context(features), expected)


@pytest.mark.parametrize("size", [1, 2, 3, 9])
@pytest.mark.parametrize(("kernel", "dilation"), [(1, 1), (5, 1), (7, 1), (3, 2), (3, 8)])
def test_a_wide_kernel_on_a_small_map_has_the_right_gradient_in_bfloat16(size, kernel, dilation):
    torch.manual_seed(0)
    layer = SameSizeConv(128, 128, kernel, dilation).to(memory_format=torch.channels_last)
    features = torch.randn(14, 128, size, size).contiguous(memory_format=torch.channels_last)
    plain = torch.nn.functional.conv2d(features, layer.weight, padding="same", dilation=dilation)
    torch.testing.assert_close(layer(features), plain, atol=1e-4, rtol=0)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = layer(features)
    [ours], [expected] = (torch.autograd.grad(y.sum(), layer.weight) for y in (mixed, plain))
    torch.testing.assert_close(ours, expected, atol=0.02 * expected.abs().max().item(), rtol=0)
