import pytest

from toolwear_ml.data.tables.summaries import read_summary_file
from toolwear_ml.errors import InputError


@pytest.mark.parametrize("stray", ["Total,12.5", "```", "about 3,1.5"])
def test_a_row_without_a_cut_number_costs_only_itself(write, stray):
    file = write({"summary.csv": f'cut,Fx_rms\n1,5.5\n{stray}\n"1,004",7\n'}) / "summary.csv"
    rows, (fault,) = read_summary_file(file, ["Fx"])

    assert rows["Fx_rms"].to_dict() == {1: 5.5, 1004: 7}
    assert "line 3" in fault.message and "is not a cut number" in fault.message


def test_many_such_rows_refuse_the_table(write):
    file = write({"summary.csv": "cut,Fx_rms\n1,5.5\n" + "".join(f"c{cut},6\n" for cut in range(2, 6))}) / "summary.csv"

    with pytest.raises(InputError, match="line 3: 'c2' is not a cut number"):
        read_summary_file(file, ["Fx"])
