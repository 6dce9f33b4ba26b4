"""install.py LOCUS MANDIR DATADIR: writes the man pages and the completion, for `meson install`.

The pages depend on the commands that LOCUS has, so they are made as they are installed.
"""
import os
import pathlib
import sys

import completion
import man
import tables


def main(locus: str, mandir: str, datadir: str) -> None:
    described = tables.read(locus)
    files = {f"{mandir}/man1/{name}": text for name, text in man.pages(described).items()}
    files[f"{datadir}/bash-completion/completions/locus"] = completion.bash(described)
    prefix = os.environ["MESON_INSTALL_PREFIX"]
    # Debian's zsh looks in the first for packages, and every zsh in the second.
    zsh_folder = "vendor-completions" if prefix == "/usr" and is_debian() else "site-functions"
    files[f"{datadir}/zsh/{zsh_folder}/_locus"] = completion.zsh(described)
    os.umask(0o022)
    for name, text in files.items():
        path = pathlib.Path(os.environ.get("DESTDIR", "") + os.path.join(prefix, name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    print(f"Installed {len(files)} man pages and completion files")


def is_debian() -> bool:
    return os.path.exists("/etc/debian_version")


if __name__ == "__main__":
    main(*sys.argv[1:])
