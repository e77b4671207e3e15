import dovetail
import pytest


class Job:
    """A shuffle of two maps and seven partitions."""

    def __init__(self, root, **settings):
        self.root = root
        self.client = dovetail.Client(root, lease_timeout="off", **settings)
        self.tracker = dovetail.Tracker(self.client, "test")
        self.shuffle = self.tracker.register_shuffle(0, 2, 7)

    def write(self, data, partitions, map_index=0, **options):
        with self.client.writer(self.shuffle, map_index, **options) as writer:
            writer.write(data, partitions)
            commit = writer.commit()
        assert self.tracker.register(commit.location)
        return commit

    def reader(self, partitions=range(7), maps=(0,)):
        return self.client.reader(self.tracker.plan(self.shuffle, partitions, maps))

    def files(self):
        return [path for path in self.root.rglob("*") if path.is_file()]


@pytest.fixture
def new_job(tmp_path):
    return lambda root=tmp_path, **settings: Job(root, **settings)


@pytest.fixture
def job(new_job):
    return new_job()
