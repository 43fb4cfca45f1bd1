import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from fairseq_cmpt.nn import linear


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
@pytest.mark.parametrize("shape", [(600, 256), (600, 3, 256)])
@pytest.mark.parametrize("has_bias", [False, True])
def test_onednn_infers_as_torch_does(monkeypatch, shape, has_bias):
    torch.manual_seed(0)
    x, weight, bias = torch.randn(shape)[..., ::2], torch.randn(96, 128) / 10, torch.randn(96) if has_bias else None
    expected = F.linear(x, weight, bias)
    monkeypatch.setattr(linear, "prefers_onednn", lambda: True)
    monkeypatch.delattr(F, "linear")
    with torch.inference_mode():
        assert_close(linear.linear(x, weight, bias), expected)
