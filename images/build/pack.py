"""Pack the output of a build into a tar file. Runs on Python 3.5 and later."""

import os
import re
import tarfile

import tree

# The source files to pack too: scripts compile against the headers, and `import vta` reads its
# configuration.
TRACKED = re.compile(r"((3rdparty/[\w-]+|ffi)/)*include/|(vta|(vta|3rdparty)/vta-hw)/config/")


def write(path, source, names, site):
    """Write a tar file of the files `names` under `source`, and of the folder `site` if given.

    Times and owners are left out, so that the tar files of nearby commits differ only where their
    code does.
    """
    files = {name: os.path.join(source, name) for name in names}
    if site:
        files.update(("site/" + name, os.path.join(site, name)) for name in tree.walk(site))
    with tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as archive:
        for name, real in sorted(files.items()):
            if os.path.isfile(real):
                member = tarfile.TarInfo(name)
                member.size = os.path.getsize(real)
                member.mode = 0o755 if os.access(real, os.X_OK) else 0o644
                with open(real, "rb") as file:
                    archive.addfile(member, file)
