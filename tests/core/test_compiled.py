import shutil
from pathlib import Path

import pytest

import gpmpc

SCRIPT = """
from gpmpc.compiled import compiled

@compiled
def double(x):
    return 2 * x

print(double(21), "loaded" if double.stats.cache_hits else "built")
"""


def test_compiled_code_is_kept_outside_the_package_until_a_source_changes(python, tmp_path):
    package = tmp_path / "site/gpmpc"
    package.mkdir(parents=True)
    for name in ("__init__.py", "compiled.py", "errors.py"):
        shutil.copy(Path(gpmpc.__file__).with_name(name), package)
    (package / "double.py").write_text(SCRIPT)
    (callee := package / "callee.py").write_text("import gpmpc.compiled\n")
    installed = set(package.iterdir())

    def run():
        package.chmod(0o555)  # which does not stop root, so the files are compared as well
        env = {"GPMPC_CACHE": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
        said = python("gpmpc.double", cwd=package.parent, env=env).stdout
        package.chmod(0o755)
        return said.strip()

    assert [run(), run()] == ["42 built", "42 loaded"]
    callee.write_text("import gpmpc.compiled  # edited\n")
    assert run() == "42 built"
    assert set(package.iterdir()) == installed


@pytest.mark.parametrize("command", ["run pendulum --out results", "compare --example --out results"])
def test_a_cache_that_cannot_be_written_is_a_short_message(python, tmp_path, command):
    (tmp_path / "file").touch()
    said = python("gpmpc", *command.split(), cwd=tmp_path, env={"GPMPC_CACHE": str(tmp_path / "file/cache")})
    assert said.returncode != 0
    assert "Set GPMPC_CACHE" in said.stdout
    assert "Traceback" not in said.stdout


def test_jobs_that_start_together_build_once(python, tmp_path):
    (tmp_path / "double.py").write_text(SCRIPT)
    jobs = [python("double", cwd=tmp_path, env={"GPMPC_CACHE": str(tmp_path / "cache")}, wait=False) for _ in range(3)]
    assert sorted(job.communicate()[0].strip() for job in jobs) == ["42 built", "42 loaded", "42 loaded"]


def test_the_gp_kernel_needs_no_particular_processor(python, tmp_path):
    test = f"{Path(__file__).parents[1] / 'models/test_gp_regression.py'}::test_kernel_is_exact_to_rounding"
    plain = python("pytest", "-q", test, env={"GPMPC_CACHE": str(tmp_path), "NUMBA_CPU_NAME": "generic"})
    assert "1 passed" in plain.stdout
