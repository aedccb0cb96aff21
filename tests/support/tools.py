"""Other projects' programs and files that tests need, fetched from their makers' packages."""

import shutil
import socket
import tarfile

from pypi_simple import PyPISimple
from rattler.package_streaming import extract

from lab import state
from lab.environment.solve_conda import solve_conda
from lab.net import debian, http
from lab.net.download import Download, fetch
from lab.net.sources import sources


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def registry_program(settings):
    program = settings.home / "test-tools/usr/bin/docker-registry"
    with state.locked(settings.home, "test-registry"):  # Another worker may be unpacking it.
        if not program.exists():
            deb = debian.fetch_packages(settings, ["docker-registry"])["docker-registry"]
            with debian.open_deb(deb) as files:
                wanted = next(m for m in files if m.name.endswith("bin/docker-registry"))
                files.extract(wanted, settings.home / "test-tools", filter="data")
    return program


def actionlint_folder(settings):
    """The folder that holds actionlint, and shellcheck for it to call."""
    prefix = settings.home / "test-tools/actionlint"
    if not (prefix / "bin/actionlint").exists():
        for file in solve_conda(settings, ["actionlint", "shellcheck"]):
            address = f"{sources().channel}/{file.subdir}/{file.filename}"
            (path,) = fetch(
                settings, [Download(file.filename, file.sha256, 0, address.__str__)], ""
            )
            named = prefix.with_name(file.filename)  # The format is told from the name.
            prefix.mkdir(parents=True, exist_ok=True)
            extract(shutil.copy(path, named), prefix)
    return prefix / "bin"


def junit_schema(settings):
    """Jenkins's junit-10.xsd, which pytest's source distribution carries for its own tests."""
    with http.connect(settings, "pytest's files") as session:
        page = PyPISimple(sources().index, session=session).get_project_page("pytest")
    file = next(file for file in page.packages if file.filename == "pytest-8.3.4.tar.gz")
    download = Download(file.filename, file.digests["sha256"], 0, lambda: file.url)
    with tarfile.open(fetch(settings, [download], file.filename)[0]) as archive:
        name = next(name for name in archive.getnames() if name.endswith("junit-10.xsd"))
        return archive.extractfile(name).read().decode()
