import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from movierec.running import execution
from movierec.running.execution import Job, choose_worker_count, execute_jobs


def test_kernel_is_this_interpreter_in_the_working_directory(write_notebook, tmp_path, monkeypatch):
    other_kernel = tmp_path / "jupyter" / "kernels" / "python3"
    other_kernel.mkdir(parents=True)
    spec = {"argv": [sys.executable, "-c", "1/0"], "display_name": "Other", "language": "python"}
    (other_kernel / "kernel.json").write_text(json.dumps(spec))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    Path("mine.txt").write_text("content")
    text = 'a="{b}" \\ é\n$5'
    notebook = write_notebook(
        "a",
        "import json, sys; print(json.dumps([sys.executable, open(data).read(), flag, text]))",
        parameters="data = None\nflag = True\ntext = ''",
    )
    with execute_jobs([Job(notebook, {"data": "mine.txt", "flag": False, "text": text})], 1) as run:
        (result,) = run
    assert result.error is None
    printed = json.loads(result.executed.cells[-1].outputs[0].text)
    assert printed == [sys.executable, "content", False, text]


def test_dead_kernel_fails_its_job_and_exclusive_notebook_runs_last(write_notebook):
    timed = write_notebook("timed", "1", alone=True)
    dying = write_notebook("dying", "import os; os._exit(1)")
    with execute_jobs([Job(timed), Job(dying)], 2) as results:
        first, second = results
    assert "kernel died" in first.error
    assert (second.job.notebook.name, second.error) == ("timed", None)


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_sigint_kills_the_kernel_without_a_traceback(write_notebook):
    code = "import os, time; open('p', 'w').write(str(os.getpid())); os.rename('p', 'pid')"
    notebook = write_notebook("slow", code, "time.sleep(600)")
    with subprocess.Popen(
        [sys.executable, "-m", "movierec", "run", notebook.path],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # background jobs ignore it
    ) as process:
        while not Path("pid").exists() and process.poll() is None:
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=120)[1] == "movierec: interrupted\n"
    assert process.returncode == 130
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("pid").read_text()), 0)


def test_large_data_limits_worker_count(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 4)
    assert [choose_worker_count(n) for n in (100_000, 20_000_000, 10**9)] == [4, 1, 1]


def test_concurrent_kernels_divide_the_threads(write_notebook, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("os.process_cpu_count", lambda: 6)
    source = "import os\nprint(os.environ.get('OMP_NUM_THREADS'))"
    jobs = [Job(write_notebook(name, source, alone=name == "c")) for name in "abc"]
    with execute_jobs(jobs, workers=2) as results:
        threads = {o.job.notebook.name: o.executed.cells[-1].outputs[0].text for o in results}
    assert threads == {"a": "3\n", "b": "3\n", "c": "None\n"}


def test_movierec_errors_are_reported_without_their_class(write_notebook):
    code = "import movierec as mr\nclass Odd(mr.InputError): pass\nraise Odd('Check the title.')"
    with execute_jobs([Job(write_notebook("a", code))], 1) as results:
        assert [result.error for result in results] == ["Check the title."]


def test_iopub_timeout_fails_only_its_own_job(write_notebook, monkeypatch):
    class ShortTimeoutClient(execution.NotebookClient):
        def execute(self):
            self.iopub_timeout = 1 if "publish" in self.nb.cells[-1].source else 180
            return super().execute()

    monkeypatch.setattr(execution, "NotebookClient", ShortTimeoutClient)
    # The kernel replies to the request, but never publishes that it is idle.
    mute = write_notebook("mute", "get_ipython().kernel._publish_status = lambda *_, **__: None")
    with execute_jobs([Job(mute), Job(write_notebook("normal", "1"))], 1) as results:
        errors = {result.job.notebook.name: result.error for result in results}
    assert errors["mute"].startswith("CellTimeoutError")
    assert errors["normal"] is None


def test_reused_kernel_has_an_empty_namespace_and_is_replaced_after_a_crash(write_notebook):
    code = "import os\nprint(os.getpid(), 'leftover' in globals())\nleftover = 1"
    sources = {"a": code, "b": code, "c": "import os; os._exit(1)", "d": code}
    jobs = [Job(write_notebook(name, source)) for name, source in sources.items()]
    with execute_jobs(jobs, 1, reuse_kernels=True) as results:
        outputs = {r.job.notebook.name: r.executed.cells[-1].outputs for r in results}
    first, second, last = (outputs[name][0].text for name in "abd")
    assert first == second != last
    assert second.endswith("False\n")


def test_input_error_has_a_one_line_traceback(write_notebook):
    notebook = write_notebook("a", "import movierec as mr\nmr.load('no-such-file.csv')")
    with execute_jobs([Job(notebook)], 1) as results:
        [result] = results
    [line] = result.executed.cells[-1].outputs[0].traceback
    assert "no-such-file.csv" in line
