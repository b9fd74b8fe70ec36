import numpy as np
import pytest
from shapely import affinity

from datamodules.geometry.mapping import Affine, cut_out
from tests.geometry import bright_blob, degrees_between, painted, polygon, random_boxes


def random_mapping(rng, centre, size):
    window = Affine.window(centre, rng.uniform(0.6, 2.5) * size, size, rng.uniform(-180, 180))
    return Affine.mirror(size) @ window if rng.random() < 0.5 else window


@pytest.mark.parametrize("seed", range(10))
def test_boxes_move_as_shapely_moves_them_and_come_back(seed):
    rng = np.random.default_rng(seed)
    mapping, boxes = random_mapping(rng, rng.uniform(0, 99, 2), 64), random_boxes(rng, 20)
    scored = np.column_stack([boxes, rng.random(20)])
    moved = mapping.rotated_boxes(scored)
    np.testing.assert_array_equal(moved[:, 5], scored[:, 5])
    terms = [*mapping.matrix[:2, :2].ravel(), *mapping.matrix[:2, 2]]
    for box, there, back in zip(boxes, moved, mapping.inverse.rotated_boxes(moved), strict=True):
        expected = affinity.affine_transform(polygon(box), terms)
        assert expected.hausdorff_distance(polygon(there[:5])) < 1e-6
        assert polygon(box).hausdorff_distance(polygon(back[:5])) < 1e-6
        upright = polygon([*box[:4], 0])
        bounds = affinity.affine_transform(upright, terms).bounds
        np.testing.assert_allclose(mapping.upright_boxes(np.array(upright.bounds)), bounds)


@pytest.mark.parametrize("seed", range(10))
def test_pixels_go_where_boxes_go(seed):
    rng = np.random.default_rng(seed)
    box = np.array([*rng.uniform(90, 110, 2), 30, 10, rng.uniform(-90, 90)])
    mapping = random_mapping(rng, box[:2] + rng.uniform(-3, 3, 2), 80)
    [moved] = mapping.rotated_boxes(box[None])
    centre, angle, _ = bright_blob(mapping.resample(painted(box, 200), (80, 80)))
    np.testing.assert_allclose(centre, moved[:2], atol=0.1)
    assert degrees_between(angle, moved[4]) < 1


def test_shrinking_keeps_a_trace_of_a_hairline_wherever_it_lies():
    shrink = Affine.similarity(zoom=1 / 8)
    for column in range(40, 48):
        pixels = np.zeros((128, 128), np.uint16)
        pixels[:, column] = 8000
        assert shrink.resample(pixels, (16, 16))[8].sum() == pytest.approx(1000, rel=0.01)


def test_a_box_beside_the_image_cuts_out_its_nearest_pixel():
    pixels = np.arange(12, dtype=np.uint16).reshape(3, 4)
    part, back = cut_out(pixels, np.array([9, -9, 20, -5.0]))
    assert (part.tolist(), back.points(np.zeros(2)).tolist()) == ([[3]], [3, 0])
