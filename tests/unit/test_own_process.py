import os
import subprocess
import sys

import pytest

from fairseq_cmpt.support.errors import UserError, import_extra
from fairseq_cmpt.support.programs import in_own_process


def test_a_result_a_users_error_and_a_death_all_come_back():
    assert in_own_process(os.getppid) == os.getpid()
    with pytest.raises(UserError, match="no_such_module is not installed"):
        in_own_process(import_extra, "no_such_module", "extra")
    with pytest.raises(UserError, match="ended early"):
        in_own_process(os._exit, 9)


def test_the_callers_script_is_not_run_again(tmp_path):
    script = "from fairseq_cmpt.support.programs import in_own_process\nprint('once')\nprint(in_own_process(abs, -7))"
    (tmp_path / "script.py").write_text(script)
    assert subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True).split() == ["once", "7"]
