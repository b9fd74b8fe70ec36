"""A device that computes on the CPU, and fails where a GPU would: on mixed devices.

Its tensors claim the device `meta`. It also lists the operations for which the host would have
to wait for a GPU.
"""

from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map

DEVICE = "meta"
_WAITING = {"_local_scalar_dense", "is_nonzero", "item", "nonzero", "masked_select", "equal"}
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}  # indices may be on the host


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        tensor = cls._make_wrapper_subclass(
            cls,
            values.shape,
            strides=values.stride(),
            storage_offset=values.storage_offset(),
            dtype=values.dtype,
            device=DEVICE,
        )
        tensor.held = values
        return tensor

    def __repr__(self):
        return f"OnDevice({self.held})"

    def tolist(self):
        return self.cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        raise RuntimeError(f"{op} ran outside stand_in_device()")


class _Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.waits = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), op.overloadpacket.__name__
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if torch.is_tensor(leaf)]
        there = any(isinstance(tensor, OnDevice) for tensor in tensors)
        if any(tensor.is_meta and not isinstance(tensor, OnDevice) for tensor in tensors):
            raise NotImplementedError(f"the stand-in has lost the values of an input of {op}")
        indices = [index for index in args[1] if index is not None] if name in _INDEXING else []
        if there and name != "copy_":
            on_host = [t for t in tensors if not isinstance(t, OnDevice) and t.dim()]
            if any(all(tensor is not index for index in indices) for tensor in on_host):
                raise RuntimeError(f"{op} expected all tensors to be on the same device")
        stays = there if kwargs.get("device") is None else kwargs["device"].type == DEVICE
        if stays and "device" in kwargs:
            kwargs["device"] = torch.device("cpu")
        masked = any(index.dtype == torch.bool for index in indices)
        if there and (name in _WAITING or masked or not stays):
            self.waits.append(name)

        held = tree_map(lambda leaf: getattr(leaf, "held", leaf), (args, kwargs))
        result = op(*held[0], **held[1])
        if torch.Tag.inplace_view in op.tags and there:  # as unsqueeze_: the wrapper must follow
            return return_and_correct_aliasing(op, args, kwargs, OnDevice(result))
        if name.endswith("_") and torch.is_tensor(result):  # in place
            return args[0]
        return tree_map(lambda r: OnDevice(r) if stays and torch.is_tensor(r) else r, result)


class _Constructors(TorchFunctionMode):
    """These would fill a real `meta` tensor, out of the dispatcher's sight."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function is torch.Tensor.new_tensor and isinstance(args[0], OnDevice):
            function, args, kwargs = torch.tensor, args[1:], {"dtype": args[0].dtype, **kwargs}
            kwargs.setdefault("device", DEVICE)
        if function in (torch.tensor, torch.as_tensor) and str(kwargs.get("device")) == DEVICE:
            del kwargs["device"]
            return function(*args, **kwargs).to(DEVICE)
        indexing = function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__)
        if indexing and isinstance(args[0], OnDevice):
            tensor, index, *value = args
            parts = index if isinstance(index, tuple) else (index,)
            index = tuple(torch.tensor(part) if isinstance(part, list) else part for part in parts)
            args = tensor, index, *(torch.as_tensor(v, dtype=tensor.dtype) for v in value)
        return function(*args, **kwargs)


@contextmanager
def stand_in_device():
    """Yields the growing list of waits."""
    no_inference_mode = patch("torch.inference_mode", torch.no_grad)  # it takes no wrappers
    with no_inference_mode, _Constructors(), _Operations() as operations:
        yield operations.waits
