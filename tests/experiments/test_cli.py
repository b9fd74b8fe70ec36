import errno
import logging
import os
import subprocess
import sys
import tempfile

import pytest

from datamodules.errors import CohortError
from experiments.cli import plain_logging, short_errors


def exit_code(error):
    with pytest.raises(SystemExit) as stop, short_errors():
        raise error
    return stop.value.code


def test_ctrl_c_gives_one_line(capsys):
    assert exit_code(KeyboardInterrupt()) == 130
    assert capsys.readouterr().err == "Interrupted.\n"


def test_ctrl_c_during_a_commands_imports_gives_one_line(tmp_path):
    (tmp_path / "omegaconf.py").write_text("raise KeyboardInterrupt")
    command = [sys.executable, "-m", "experiments.predict"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    ended = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (ended.stderr, ended.returncode != 0) == ("Interrupted.\n", True)


def test_a_full_disk_gives_one_line_and_other_errors_keep_their_traceback():
    wrapped = RuntimeError("unexpected pos")
    wrapped.__context__ = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert exit_code(wrapped).startswith("Error: No space left on device. Make room")
    with pytest.raises(KeyError), short_errors():
        raise KeyError


def test_a_long_list_of_errors_is_capped_with_the_rest_in_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    message = exit_code(CohortError(tmp_path, [f"row {row}" for row in range(500)]))
    (file,) = tmp_path.iterdir()
    assert len(message.splitlines()) == 21
    assert str(file) in message
    assert file.read_text().count("  row ") == 500


def test_only_our_messages_are_logged_and_only_once(capsys):
    with plain_logging(), plain_logging():
        logging.getLogger("datamodules.cohort").info("%d studies", 3)
        logging.getLogger("pydicom").info("theirs")
    assert capsys.readouterr().out == "3 studies\n"
