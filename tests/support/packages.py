"""Installed packages, laid out as their installers leave them."""

import json

SITE = ".venv/lib/python3.11/site-packages"


def install_python(repo, name, version, files, requires=(), environment=".venv"):
    site = SITE.replace(".venv", environment)
    home = f"{site}/{name.replace('-', '_')}-{version}.dist-info"
    repo.write(f"{environment}/pyvenv.cfg", "home = /usr/bin\n")
    repo.write(f"{environment}/.gitignore", "*\n")
    requirements = "".join(f"Requires-Dist: {line}\n" for line in requires)
    repo.write(
        f"{home}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requirements}\nText"
    )
    repo.write(f"{home}/RECORD", "".join(f"{path},,\r\n" for path in files))
    for path, text in files.items():
        repo.write(f"{site}/{path}", text)


def install_node(repo, name, version, files, requires=(), into="node_modules"):
    repo.write("node_modules/.gitignore", "*\n")
    manifest = {"name": name, "version": version, "dependencies": dict.fromkeys(requires, "*")}
    for path, text in {"package.json": json.dumps(manifest), **files}.items():
        repo.write(f"{into}/{name}/{path}", text)


def install_web_stack(repo):
    """An application that uses `webkit`, which uses `wire`."""
    repo.write("pyproject.toml", '[project]\nname = "app"\ndependencies = ["WebKit>=1"]\n')
    repo.write("app.py", "from webkit.routing import Router\n\nrouter = Router()\n")
    routing = "class Router:\n    def redirect_slashes(self, path):\n        return path.rstrip('/')\n"
    install_python(repo, "WebKit", "1.2", {"webkit/routing.py": routing}, requires=["wire (>=2)"])
    framing = "LIMIT = 65536\n\n\ndef split_frames(data):\n    raise ValueError('frame too large')\n"
    install_python(repo, "wire", "2.0", {"wire/framing.py": framing})
