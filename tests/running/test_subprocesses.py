import os
import subprocess
import sys

import pytest

from movierec.core.errors import InputError, MovierecError, Option
from movierec.running.subprocesses import call_in_subprocess


def test_subprocess_works_from_stdin_without_a_main_guard():
    script = (
        "import os\nfrom movierec.running.subprocesses import call_in_subprocess\n"
        "print(call_in_subprocess(os.getpid) != os.getpid())"
    )
    run = subprocess.run([sys.executable, "-"], input=script, capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("True\n", "")


def test_subprocess_errors_reach_the_caller():
    def fail():
        raise InputError(Option("max_len"), " is invalid.")

    with pytest.raises(InputError, match="max_len is invalid"):
        call_in_subprocess(fail)
    with pytest.raises(MovierecError, match="terminated unexpectedly"):
        call_in_subprocess(os._exit, 1)
