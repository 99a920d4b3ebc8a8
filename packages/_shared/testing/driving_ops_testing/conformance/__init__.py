"""The rules that hold for every public call, as tests that each package runs on its samples."""

from collections.abc import Sequence

import pytest

from ..sample import Sample
from .deployment import Deployment
from .formats import Formats
from .hostile import Hostile
from .results import Results
from .streams import Streams
from .training import Training


def suite_for(samples: Sequence[Sample]) -> type:
    """A test class; assign it to a name that starts with `Test`."""

    class Suite(Results, Training, Deployment, Hostile, Formats, Streams):
        @pytest.fixture(params=samples, ids=lambda sample: sample.name)
        def sample(self, request: pytest.FixtureRequest) -> Sample:
            chosen: Sample = request.param
            return chosen

        @pytest.fixture(name="samples")
        def all_samples(self) -> Sequence[Sample]:
            return samples

    return Suite
