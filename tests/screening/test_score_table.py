import csv
import io

import pytest

from voice_disorder.screening.table import ResumableFile, csv_line, score_row


def test_text_stays_text_and_numbers_stay_numbers():
    line = csv_line(["=1+1", "@x", -1.5, "a,b\rc", None])
    assert list(csv.reader(io.StringIO(line, newline=""))) == [
        ["'=1+1", "'@x", "-1.5", "a,b\rc", ""]
    ]


def test_an_undefined_measure_is_named_so():
    record = {"label": None, "uncertain": False, "scores": {}, "experts": {}, "model": {}}
    measures = {"avqi": None, "avqi_parts": {}, "cautions": [], "held_vowels": []}
    measures["vowel"] = {"f0_hz": None, "hnr_db": -1.23456}
    row = score_row(record | {"files": [], "warnings": [], "measures": measures}, "status")
    assert (row["vowel_f0_hz"], row["vowel_hnr_db"]) == ("undefined", -1.235)


def test_a_full_disk_keeps_the_finished_rows_and_no_part_of_another(tmp_path):
    resource = pytest.importorskip("resource")
    limits, path = resource.getrlimit(resource.RLIMIT_FSIZE), tmp_path / "scores.csv"
    file = ResumableFile(path, ["a", "b"])
    with pytest.raises(OSError, match=r"scores\.csv.*rows so far are kept"), file.writing():
        file.write("first,row\n")
        resource.setrlimit(resource.RLIMIT_FSIZE, (15, limits[1]))
        try:
            file.write("second,row\n")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_text() == "first,row\n"
    assert ResumableFile(path, ["a", "b"]).done == 1
