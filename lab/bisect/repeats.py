"""Run a probe again without installing it again, and where possible in the same container."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from lab.bisect.search.evidence import Probe
from lab.settings import Settings
from lab.trial import Plan, Prepared, prepare
from lab.trial.publish import RawResult
from lab.trial.reruns import WarmContainer, repeats_share_container
from lab.trial.running import run_prepared


class Repeats:
    """The repeated runs of one runner's probes."""

    def __init__(self) -> None:
        self._prepared: dict[Probe, Prepared] = {}
        self._container: WarmContainer | None = None
        self._may_share = False

    @contextmanager
    def sharing_containers(self) -> Iterator[None]:
        """Within the block, consecutive runs of one probe share a container."""
        self._may_share = True
        try:
            yield
        finally:
            self._may_share = False
            self.close()

    def run(self, probe: Probe, planned: Plan, settings: Settings) -> RawResult:
        if probe not in self._prepared:
            self._prepared[probe] = prepare(planned, settings)
        prepared = self._prepared[probe]
        if self._container and self._container.prepared is not prepared:
            self.close()
        if not self._container and self._may_share and repeats_share_container(prepared):
            self._container = WarmContainer(prepared, None, ExitStack())
        execute = self._container.run if self._container else None
        return run_prepared(replace(prepared, plan=planned), execute=execute)

    def close(self) -> None:
        if container := self._container:
            self._container = None
            container.close()
