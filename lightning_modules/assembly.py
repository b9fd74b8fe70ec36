"""From a bundle's descriptions and weights to working pipelines."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

from datamodules.errors import InputError
from lightning_modules.bundle_format import FEATURES, MemberDescription
from lightning_modules.inference.pipeline import Pipeline
from lightning_modules.inference.protocols import BoneDetector, CropReader, Localizer, Method
from lightning_modules.portable.networks import OnnxBoneDetector, OnnxCropReader
from lightning_modules.stage1.familiarity import Familiarity
from lightning_modules.stage1.localizers import AnnotatedLocalizer, NetworkLocalizer, WristLocalizer
from lightning_modules.stage1.spec import LocalizerKind, LocalizerSpec
from lightning_modules.stage2.blend import PARTNER, Blend, BlendSpec, Partner
from lightning_modules.stage2.method import NetworkMethod
from lightning_modules.stage2.spec import NetworkSpec
from lightning_modules.texture.spec import TextureSpec
from lightning_modules.upgrades.earlier_rules import EarlierLocalizer, EdgePose, texture_edge_pose


class Assembly:
    """`tensors(part, member)` reads weights, and `graph(part, member)` an ONNX graph, if any.

    A network with a graph runs on ONNX Runtime, unless `device` names a GPU. Each library is
    imported only if a part needs it.
    """

    def __init__(
        self,
        tensors: Callable[[str, int], Any],
        graph: Callable[[str, int], bytes | None],
        device: str,
        subject: str,
    ) -> None:
        self.tensors, self.device, self.subject = tensors, device, subject
        self.graph = graph if device in ("cpu", "auto") else lambda *_: None
        self._partner: Partner | None = None

    def pipeline(self, number: int, member: MemberDescription) -> Pipeline:
        localizer = self._localizer(member.stage1, number)
        return Pipeline(localizer, self._method(member.stage2, number), member.calibration)

    def _localizer(self, spec: LocalizerSpec | LocalizerKind, number: int) -> Localizer:
        if not isinstance(spec, LocalizerSpec):
            return WristLocalizer() if spec == LocalizerKind.WRIST else AnnotatedLocalizer()
        fitted = self.tensors("familiarity", number)
        kind = NetworkLocalizer if spec.mirror_check is None else EarlierLocalizer
        return kind(spec, self._detector(spec, number), fitted and Familiarity(**fitted))

    def _method(self, spec: NetworkSpec | BlendSpec | TextureSpec, number: int) -> Method:
        if isinstance(spec, TextureSpec):
            from lightning_modules.texture.method import TextureMethod

            arrays = self.tensors("stage2", number)
            if spec.edge_pose:
                return TextureMethod(spec, arrays, texture_edge_pose)
            return TextureMethod(spec, arrays)
        if isinstance(spec, NetworkSpec):
            return self._networks(spec, "stage2", number)
        if self._partner is None:
            self._partner = Partner(self._networks(spec.partner, PARTNER, number))
        return Blend(self._networks(spec.own, "stage2", number), self._partner)

    def _networks(self, spec: NetworkSpec, part: str, number: int) -> NetworkMethod:
        reader = self._reader(spec, part, number)
        if spec.edge_pose_window is not None:
            return NetworkMethod(spec, reader, EdgePose(spec.edge_pose_window))
        return NetworkMethod(spec, reader)

    def _detector(self, spec: LocalizerSpec, number: int) -> BoneDetector:
        if graph := self.graph("stage1", number):
            tensors = partial(self.tensors, "stage1", number)
            return OnnxBoneDetector(tensors, graph, self.graph(FEATURES, number))
        self._require_torch()
        from lightning_modules.stage1.detector import require_detectron2
        from lightning_modules.stage1.module import TorchBoneDetector

        if spec.kind == LocalizerKind.FASTER_RCNN:
            require_detectron2(self.subject, "use a model that has localizer=one_stage")
        return TorchBoneDetector.load(spec, self.tensors("stage1", number), self._torch_device())

    def _reader(self, spec: NetworkSpec, part: str, number: int) -> CropReader:
        if graph := self.graph(part, number):
            return OnnxCropReader(partial(self.tensors, part, number), graph, spec.selection)
        self._require_torch()
        from lightning_modules.stage2.committee import TorchCropReader

        return TorchCropReader.load(spec, self.tensors(part, number), self._torch_device())

    def _require_torch(self) -> None:
        if find_spec("torch") is None:
            raise InputError(
                f"{self.subject} needs torch here, which is not installed. Only a bundle from "
                "experiments.export runs without it, and only on the CPU."
            )

    def _torch_device(self) -> str:
        from lightning_modules.training.arrays import choose_device

        return choose_device(self.device)


def share_partner(members: list[Pipeline]) -> list[Pipeline]:
    """The folds of a run each carry the same partner, which then answers once for all."""
    blends = [member.method for member in members if isinstance(member.method, Blend)]
    return [
        replace(member, method=Blend(member.method.own, blends[0].partner))
        if isinstance(member.method, Blend)
        else member
        for member in members
    ]
