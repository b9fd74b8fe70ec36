import json
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from datamodules.errors import InputError
from datamodules.loaders.sampling import TrainingStream
from experiments.results.folder import group_name
from experiments.run import main
from experiments.sweeps import gpu_slots
from experiments.sweeps.plan import plan_jobs
from experiments.training.settings import parse_settings
from tests.helpers import REPOSITORY, configure, quick_overrides

ABLATIONS = sorted(path.stem for path in (REPOSITORY / "experiments/conf/ablation").iterdir())


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_the_ablation_series_adds_one_part_at_a_time(recipe):
    def parts(name):
        stage2 = configure(f"recipe={recipe}", f"ablation={name}")[0].stage2
        return (
            stage2.views,
            stage2.architecture.fusion,
            stage2.architecture.context,
            stage2.rescoring,
        )

    assert list(map(parts, ["ap_only", "la_only", "fusion", "fusion_context", "full"])) == [
        (["AP"], False, False, False),
        (["LA"], False, False, False),
        (["AP", "LA"], True, False, False),
        (["AP", "LA"], True, True, False),
        (["AP", "LA"], True, True, True),
    ]


def test_every_ablation_is_a_run_of_its_own_and_folds_change_fastest():
    plan = plan_jobs(["-m", "fold=0,1", f"ablation={','.join(ABLATIONS)}", "out=o"])
    jobs = [parse_settings(job) for job in plan.jobs]
    expected = [f"o/{name}/fold{fold}" for name in ABLATIONS for fold in (0, 1)]
    assert [str(job.fold_folder) for job in jobs] == expected
    assert len({repr((job.stage1, job.stage2)) for job in jobs}) == len(ABLATIONS)
    assert configure("ablation=one_stage")[0].localizer == "one_stage"
    texture = configure("recipe=texture", "ablation=ap_only", "stage2.schedule.steps=2")[0]
    assert (texture.texture.views, texture.stage2) == (["AP"], None)
    assert configure("ablation=no_clahe", "localizer=annotated")[0].stage1 is None


@pytest.mark.parametrize(
    "error",
    ["ablation=full,fusoin", "stage2.shedule.steps=1", "seed=0,-1", "launcher=slrum", "seed=1,1"],
)
def test_a_misspelt_override_fails_before_any_job_starts(phantoms, tmp_path, error):
    with pytest.raises((SystemExit, InputError)) as stop:
        main(["-m", *quick_overrides(phantoms, tmp_path / "out"), error])
    assert str(stop.value) not in ("0", "None")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("error", "message"), [("stage2.weights=absent", "is no file"), ("data=nowhere", "images.csv")]
)
def test_the_cohort_and_the_weights_are_checked_before_a_launch(phantoms, tmp_path, error, message):
    with pytest.raises(InputError, match=message):
        main([*quick_overrides(phantoms, tmp_path / "out"), "launcher=slurm", error])
    assert {path.name for path in tmp_path.glob("out/*")} <= {"cache"}


def test_a_comma_in_init_names_several_models_only_in_a_sweep(tmp_path):
    def planned(*arguments):
        return [(job["init"], job["sweep_folder"]) for job in plan_jobs(list(arguments)).jobs]

    (whole := tmp_path / "a,b").mkdir()
    assert planned("-m", "init=runs/Müller (1),builtin,2024,null") == [
        ("runs/Müller (1)", "init_1"),
        ("builtin", "init_builtin"),
        ("2024", "init_2"),
        (None, "init_None"),
    ]
    assert planned("-m", f"init={whole}") == [(str(whole), "")]
    assert planned("init=a,b") == planned("-m", "init='a,b'") == [("a,b", "")]


def test_an_ablation_is_one_group_over_its_folds_and_seeds():
    sweep = ["fold=0,1", "ablation=fusion,full", "seed=0,1", "stage1.seed=0,1"]
    assert {group_name(job) for job in plan_jobs(["-m", *sweep]).jobs} == {"fusion", "full"}


def test_slots_stay_within_the_visible_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1, 3,GPU-ab,5,7")
    assert gpu_slots.find_slots(2) == ["1,3", "GPU-ab,5"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(InputError, match="finds 0 GPUs"):
        gpu_slots.find_slots(1)


def test_a_long_job_keeps_its_slot_while_the_other_slot_takes_all_the_rest(tmp_path, monkeypatch):
    slot_of, long_began, rest_done = {}, threading.Event(), threading.Event()

    def child(*_, input, env, **__):
        slot_of[job := json.loads(input)] = env["CUDA_VISIBLE_DEVICES"]
        {0: long_began, 4: rest_done}.get(job, threading.Event()).set()
        assert (rest_done if job == 0 else long_began).wait(60)

    monkeypatch.setattr(gpu_slots.subprocess, "run", child)
    with ThreadPoolExecutor(2) as pool:
        place = ["a", "b"], tmp_path, tmp_path / "log"
        list(pool.map(lambda job: gpu_slots.run_in_slot(job, "job", *place), range(5)))
    assert {slot_of[job] for job in range(1, 5)} == {"a", "b"} - {slot_of[0]}


def test_processes_share_each_batch_from_the_resumed_step_on():
    stream = TrainingStream(lambda index, rng: (index, rng.random()), list(range(7)), 20, seed=0)
    whole = list(stream.batches(4, list, 0, None))
    on_cpu = SimpleNamespace(root_device=SimpleNamespace(type="cpu"))
    place = {"global_step": 2, "world_size": 2, "strategy": on_cpu}
    halves = [
        list(stream.batches(4, list, 0, SimpleNamespace(global_rank=r, **place))) for r in (0, 1)
    ]
    assert [sorted(a + b) for a, b in zip(*halves, strict=True)] == list(map(sorted, whole[2:]))
