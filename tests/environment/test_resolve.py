import datetime

import pytest

from lab.case.lock import LockRequest
from lab.environment.locks import lock_for


@pytest.mark.parametrize(("pins", "protobuf"), [((), "3.20"), (("protobuf==4.21.1",), "4.21")])
def test_an_old_onnx_gets_a_protobuf_that_it_imports_with_unless_that_is_pinned(
    settings, pins, protobuf
):
    request = LockRequest(
        python="3.8", conda=(), packages=("onnx==1.11.0", *pins), date=datetime.date(2022, 6, 2)
    )
    lock = lock_for(settings, request, [])
    assert lock.version_of("protobuf").startswith(protobuf)
    assert [deviation.pin for deviation in lock.deviations] == ([] if pins else ["protobuf"])
