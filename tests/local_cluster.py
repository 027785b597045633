"""A real Ray cluster of several nodes on this machine, with logical GPUs, on loopback and behind a token."""

import os
import secrets
import tempfile
from contextlib import contextmanager
from pathlib import Path

from commands import TESTS

from unswayed.runners.cluster.connection import QUIET, ray_settings, scratch_home


class LocalCluster:
    def __init__(self, cluster):
        self._cluster = cluster
        self.address = cluster.address

    def add(self, gpus=0, cpus=1, **options):
        return self._cluster.add_node(num_cpus=cpus, num_gpus=gpus, object_store_memory=80 << 20, **options)

    def remove(self, node):
        self._cluster.remove_node(node, allow_graceful=False)

    def hosts(self):
        """The ids of the nodes that have held a worker."""
        return {actor["Address"]["NodeID"] for actor in self._cluster.global_state.actor_table(None).values()}

    def clear(self):
        for node in list(self._cluster.worker_nodes):
            self._cluster.remove_node(node)


@contextmanager
def local_cluster(**more_settings):
    """A head that runs no work. Commands launched inside the block inherit its token."""
    from huggingface_hub import constants

    with tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True) as scratch:
        settings = QUIET | scratch_home(Path(scratch))
        settings |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32), "RAY_TMPDIR": scratch}
        path = os.pathsep.join(filter(None, [str(TESTS), os.environ.get("PYTHONPATH")]))
        settings |= {"HF_HOME": constants.HF_HOME, "PYTHONPATH": path} | more_settings
        with ray_settings(settings):
            from ray.cluster_utils import Cluster

            head = {"num_cpus": 0, "num_gpus": 0, "include_dashboard": False, "object_store_memory": 80 << 20}
            cluster = Cluster(initialize_head=True, head_node_args=head, shutdown_at_exit=False)
            try:
                yield LocalCluster(cluster)
            finally:
                cluster.shutdown()
