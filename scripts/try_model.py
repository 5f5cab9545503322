"""Takes the support desk through each framework on a real model, and prints a line for each as it goes."""

import argparse
import subprocess
import sys

from projects import ROOT, project_folders

NO_FRAMEWORK = "run_calls"


def main() -> None:
    plugins = {name: folder for name, folder in project_folders().items() if folder.parent.name == "plugins"}
    agents = {
        NO_FRAMEWORK if name == "testing" else name: folder
        for name, folder in plugins.items()
        if (folder / "tests" / "user_agent.py").exists()
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--model-url", required=True)
    parser.add_argument("--frameworks", default="", help=f"some of: {', '.join(agents)}")
    args, passed_on = parser.parse_known_args()
    names = args.frameworks.replace(",", " ").split() or list(agents)
    if unknown := sorted(set(names) - agents.keys()):
        parser.error(f"there is no {unknown[0]}; there are {', '.join(agents)}")
    failed = []
    for name in names:
        folder = agents[name]
        venv = ROOT / ".venvs" / f"model-{folder.name}"
        install = [sys.executable, str(ROOT / "scripts" / "environment.py"), str(venv), "--test", folder.name]
        wires = ["--wires", "openai_chat", "openai_responses", "anthropic"] if name == NO_FRAMEWORK else []
        run = [venv / "bin" / "python", ROOT / "scripts" / "desk_on_model.py", name, folder / "tests"]
        run += [args.model, args.model_url, *wires, *passed_on]
        if subprocess.run(install, check=False).returncode or subprocess.run(run, check=False).returncode:
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
