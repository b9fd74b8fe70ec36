import json
import re
import shutil

from tests.helpers import QUICK_STAGE1, QUICK_STAGE2, TINY_STAGE1, python

QUIET = ["wandb.mode=disabled", *QUICK_STAGE2]


def test_a_failed_job_spares_the_rest_and_the_same_command_goes_on(phantoms, tmp_path):
    shutil.copytree(phantoms, tmp_path / "Données (1), [x]")
    places = ["data=Données (1), [x]", "out=2024", "localizer=annotated", *QUIET]
    sweep = ["-m", "experiments.run", "-m", "fold=0,1", "seed=1,2", *places]
    (tmp_path / "2024/seed_1").mkdir(parents=True)
    (tmp_path / "2024/seed_1/.fold0.work").write_text("in the job's way")
    done = python(*sweep, cwd=tmp_path)
    assert done.returncode == 1
    assert re.search(r"1 of 4 jobs failed.*\n  seed_1/fold0: ", done.stderr)
    assert len(list(tmp_path.glob("**/predictions.csv"))) == 3

    (tmp_path / "2024/seed_1/.fold0.work").unlink()
    done = python(*sweep, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "1 to run, 3 finished already" in done.stdout
    assert python("-m", "experiments.report", "runs=2024", cwd=tmp_path).returncode == 0
    assert json.loads((tmp_path / "2024/seed_2/pooled.json").read_text())["study"]["studies"] == 12


def test_gpu_slots_hold_one_job_each_and_share_a_localizer(phantoms, tmp_path):
    jobs = ["fold=3", "ablation=ap_only,la_only,full", "launcher=gpus", f"data={phantoms}", "out=o"]
    settings = [*jobs, *TINY_STAGE1, *QUICK_STAGE1, *QUIET, "trainer.accelerator=cpu"]
    done = python("-m", "experiments.run", *settings, cwd=tmp_path, CUDA_VISIBLE_DEVICES="4,6")
    assert done.returncode == 0, done.stderr
    events = re.findall(r"(started|ended) on GPU (\d)", done.stdout)
    # Both slots fill before any job ends, and the third job takes the first that is free.
    assert sorted(events[:2]) == [("started", "4"), ("started", "6")]
    for gpu in "46":
        own = [event for event, where in events if where == gpu]
        assert own == ["started", "ended"] * (len(own) // 2)
    assert len(events) == 6
    logs = "".join(log.read_text() for log in tmp_path.glob("o/logs/*/fold3.log"))
    assert logs.count("Stage 1: reusing") == 2
    assert len(list(tmp_path.glob("o/*/fold3/predictions.csv"))) == 3
