import json
import re
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]


def run_step(project, name, **inputs):
    """Runs one of the action's own steps as a runner would."""
    given = {name: each["default"] for name, each in ACTION["inputs"].items()} | inputs
    context = {f"inputs.{name}": value for name, value in given.items()} | {
        "runner.temp": str(temp := project.root / "temp"),
        "github.action_path": str(ROOT),
        "steps.python.outputs.python-path": str(project.root / "tool cache/bin/python"),
    }
    (step,) = (step for step in STEPS if step.get("name") == name)
    env = {
        name: re.sub(r"\$\{\{ (\S+) }}", lambda m: context[m[1]], text) for name, text in step["env"].items()
    }
    env |= {"RUNNER_TEMP": str(temp), "GITHUB_OUTPUT": "output", "GITHUB_STEP_SUMMARY": "summary"}
    return project.call("bash", "-eo", "pipefail", "-c", step["run"], GITHUB_ACTIONS="true", **env)


def check(project, **inputs):
    """With this environment standing for the action's install."""
    (temp := project.root / "temp" / "fp8matrix").mkdir(parents=True)
    (temp / "venv").symlink_to(sys.prefix)
    done = run_step(project, "Check the kernels", **inputs)
    return done, dict(line.split("=", 1) for line in (project.root / "output").read_text().splitlines())


def test_its_python_finds_its_library_wherever_a_runner_has_unpacked_it(project):
    """Like setup-python's on a self-hosted runner, this program cannot find its library by itself."""
    lib, program = project.root / "tool cache/lib", project.root / "tool cache/bin/python"
    for folder in (lib, program.parent, venv := project.root / "temp/fp8matrix/venv/bin"):
        folder.mkdir(parents=True)
    (project.root / "lib.cpp").write_text("int start() { return 0; }")
    (project.root / "main.cpp").write_text("int start(); int main() { return start(); }")
    project.call("g++", "-shared", "-fPIC", "lib.cpp", "-o", lib / "libstand-in.so").check_returncode()
    project.call("g++", "main.cpp", f"-L{lib}", "-lstand-in", "-o", program).check_returncode()
    for name in ("python", "fp8matrix"):
        (venv / name).symlink_to(program)
    assert "libstand-in.so" in project.call(program).stderr
    for step in (step["name"] for step in STEPS if "run" in step):
        assert (done := run_step(project, step)).returncode == 0, done.stderr


def test_its_actions_are_releases_that_run_on_node_24():
    first = {"actions/setup-python": 6, "actions/cache/restore": 5, "actions/cache/save": 5}
    used = (step["uses"].split("@v") for step in STEPS if "uses" in step)
    assert [name for name, major in used if int(major) < first[name]] == []


def test_a_fault_fails_the_step_and_leaves_its_reports(project):
    done, outputs = check(project, path=f"{project.set}\n")
    assert (done.returncode, outputs["status"]) == (1, "1")
    assert "\n::error " in done.stdout
    assert "**wrong**" in (project.root / "summary").read_text()
    assert len(json.loads(Path(outputs["json"]).read_text())["results"]) == 2
    assert "<failure" in Path(outputs["junit"]).read_text()


def test_inputs_reach_the_command_as_they_are(project):
    name = "my $(touch ran) *.toml"
    project.run("--write-baseline", name)
    done, outputs = check(project, path=project.set, baseline=name, op="compare.*", arch="cpu")
    assert done.returncode == 0, done.stderr
    assert len(json.loads(Path(outputs["json"]).read_text())["results"]) == 1
    assert not (project.root / "ran").exists()


def test_no_script_holds_an_expression_and_every_input_is_documented():
    assert [step["name"] for step in STEPS if "${{" in step.get("run", "")] == []
    manual = (ROOT / "docs/ci.md").read_text()
    assert [name for name in (*ACTION["inputs"], *ACTION["outputs"]) if f"`{name}`" not in manual] == []
