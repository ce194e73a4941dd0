"""What a kubelet does with a ConfigMap or a Secret."""

import shutil
import tempfile
from pathlib import Path


def project(volume, files):
    """Makes `volume` hold `files`, as links through ..data to a folder for this version."""
    volume.mkdir(exist_ok=True)
    volume.chmod(0o777)
    data, old = volume / "..data", list(volume.glob("..20*"))
    version = Path(tempfile.mkdtemp(prefix="..2026_", dir=volume))
    version.chmod(0o755)
    for name, text in files.items():
        (version / name).write_text(text)
        (version / name).chmod(0o644)
    (volume / "..data_tmp").symlink_to(version.name)
    (volume / "..data_tmp").rename(data)
    for name in files:
        if not (volume / name).is_symlink():
            (volume / name).symlink_to(f"..data/{name}")
    for link in volume.glob("[!.]*"):
        if link.name not in files:
            link.unlink()
    for folder in old:
        shutil.rmtree(folder)
