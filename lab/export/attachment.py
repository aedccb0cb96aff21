"""Write the zip file that the user attaches to a GitHub issue."""

import os
import stat
import zipfile
from pathlib import Path

ATTACHMENT = "attachment.zip"
MAX_BYTES = 25_000_000  # GitHub's size limit for an attachment
_SURELY_FITS = MAX_BYTES - 1_000_000


def write_attachment(folder: Path) -> list[str]:
    """Zip `case/` and requirements.txt from `folder`, within GitHub's size limit.

    Return the names of the case's files that were left out because they did not fit.
    """
    paths = sorted((folder / "case").rglob("*"), key=lambda path: (path.lstat().st_size, path))
    total, left_out = 0, []
    with zipfile.ZipFile(
        folder / ATTACHMENT, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False
    ) as archive:
        archive.write(folder / "requirements.txt", "requirements.txt")
        for path in paths:
            name = path.relative_to(folder / "case").as_posix()
            if path.is_symlink():
                link = zipfile.ZipInfo(name)
                link.external_attr = (stat.S_IFLNK | 0o777) << 16
                archive.writestr(link, os.readlink(path))
            elif total + path.stat().st_size > _SURELY_FITS:
                left_out.append(name)
            else:
                archive.write(path, name)
                total += archive.getinfo(name).compress_size
    return left_out
