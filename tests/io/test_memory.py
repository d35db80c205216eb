import tracemalloc

from bfcox.data.examples import get_example_path
from bfcox.io.tables import read_table


def test_a_small_file_reserves_little_memory():
    tracemalloc.start()
    try:
        assert len(read_table(get_example_path("cgd"))) == 128
        assert tracemalloc.get_traced_memory()[1] < 20 * 2**20
    finally:
        tracemalloc.stop()
