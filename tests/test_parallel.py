import os

import loky
import pytest

from toolwear_ml.errors import InputError
from toolwear_ml.parallel import in_parallel, piece_by_piece


@pytest.mark.skipif(loky.cpu_count() < 2, reason="one core has no use for processes")
def test_only_many_portable_items_leave_this_process():
    def processes(count, portable):
        results = list(in_parallel(lambda item: (item, os.getpid()), range(count), portable=portable))
        assert [item for item, _ in results] == list(range(count))
        return {process for _, process in results}

    assert processes(10, portable=True) == processes(1000, portable=False) == {os.getpid()}
    assert os.getpid() not in processes(1000, portable=True)


@pytest.mark.parametrize("portable", [False, True])
def test_a_refusal_arrives_as_it_was_raised(portable):
    def work(item):
        if item == 500:
            raise InputError("cut 500 is wrong")

    with pytest.raises(InputError, match=r"^cut 500 is wrong$"):
        list(in_parallel(work, range(1000), portable=portable))


@pytest.mark.skipif(loky.cpu_count() < 2, reason="one core has no use for processes")
def test_only_many_portable_pieces_leave_this_process():
    def processes(count, portable):
        results = list(piece_by_piece(lambda piece: (piece, os.getpid()), list(range(count)), portable=portable))
        assert [piece for piece, _ in results] == list(range(count))
        return {process for _, process in results}

    assert processes(3, portable=True) == processes(20, portable=False) == {os.getpid()}
    assert os.getpid() not in processes(20, portable=True)
