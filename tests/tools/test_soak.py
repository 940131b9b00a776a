import pytest
from soak import soak


@pytest.mark.unsanitized
def test_every_packet_is_accounted_for_through_every_mishap(build):
    soak(build, 0)
